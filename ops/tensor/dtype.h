#ifndef LOCKSTEP_OPS_TENSOR_DTYPE_H_
#define LOCKSTEP_OPS_TENSOR_DTYPE_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace [[gnu::visibility("default")]] lockstep {

// A tensor's element type. Float32 is for training, float64 for checking gradients, and the
// integers for indices.
enum class DType : uint8_t { kFloat32, kFloat64, kInt32, kInt64 };

constexpr bool IsFloating(DType type) { return type == DType::kFloat32 || type == DType::kFloat64; }

constexpr size_t SizeOf(DType type) {
  return type == DType::kFloat32 || type == DType::kInt32 ? 4 : 8;
}

constexpr const char* NameOf(DType type) {
  constexpr const char* kNames[] = {"float32", "float64", "int32", "int64"};
  return kNames[static_cast<int>(type)];
}

template <typename T>
constexpr DType DTypeOf() {
  if constexpr (std::is_same_v<T, float>) {
    return DType::kFloat32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::kFloat64;
  } else if constexpr (std::is_same_v<T, int32_t>) {
    return DType::kInt32;
  } else {
    static_assert(std::is_same_v<T, int64_t>, "Tensors hold float, double, int32_t or int64_t");
    return DType::kInt64;
  }
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_TENSOR_DTYPE_H_
