#ifndef LOCKSTEP_OPS_TENSOR_OPEN_TAPE_H_
#define LOCKSTEP_OPS_TENSOR_OPEN_TAPE_H_

#include <string_view>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {
class Tape;
}  // namespace lockstep

namespace lockstep::internal {

// The tape that is recording this thread's operators, or null.
Tape*& OpenTape();

// For a call that passes no gradient on. It throws if the open tape follows `tensor`.
void RequireNoGradient(std::string_view call, const Tensor& tensor);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_TENSOR_OPEN_TAPE_H_
