#ifndef LOCKSTEP_OPS_PRIMITIVES_LAUNCH_PRIMITIVE_H_
#define LOCKSTEP_OPS_PRIMITIVES_LAUNCH_PRIMITIVE_H_

#include "ops/engine/launch.h"
#include "ops/primitives/primitives.h"

namespace lockstep {

// As Launch. A primitive has one CPU version, since its library picks the instruction set.
template <typename Primitive>
void LaunchPrimitive(Device device, const Primitive& primitive) {
  Launch<Primitive>(device, primitive, cpu::Run);
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PRIMITIVES_LAUNCH_PRIMITIVE_H_
