#ifndef LOCKSTEP_OPS_TENSOR_LAUNCH_PRIMITIVE_H_
#define LOCKSTEP_OPS_TENSOR_LAUNCH_PRIMITIVE_H_

#include "ops/primitives/primitives.h"
#include "ops/tensor/launch.h"

namespace lockstep {

// Launches one of the algorithms of primitives.h. Unlike a kernel, each has a single CPU version,
// since its library picks the instruction set.
template <typename Primitive>
void LaunchPrimitive(Device device, const Primitive& primitive) {
  Launch<Primitive>(device, primitive, cpu::Run);
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_TENSOR_LAUNCH_PRIMITIVE_H_
