#ifndef LOCKSTEP_OPS_DEVICE_PRECISION_H_
#define LOCKSTEP_OPS_DEVICE_PRECISION_H_

#include <cstdint>

namespace [[gnu::visibility("default")]] lockstep {

// The format to which the operands of dense float32 matrix products may be rounded. The products
// are still accumulated in float32.
enum class Precision : uint8_t { kFloat32, kTf32, kBfloat16 };

constexpr const char* NameOf(Precision precision) {
  constexpr const char* kNames[] = {"float32", "tf32", "bfloat16"};
  return kNames[static_cast<int>(precision)];
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_PRECISION_H_
