#ifndef LOCKSTEP_OPS_TENSOR_OPEN_TAPE_H_
#define LOCKSTEP_OPS_TENSOR_OPEN_TAPE_H_

#include <string_view>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {
class Tape;
}  // namespace lockstep

namespace lockstep::internal {

// The autograd tape that is recording this thread's operators, or null.
Tape*& OpenTape();

// Throws if a tape is open and `tensor` requires a gradient. Calls that have no backward use it, so
// that they never cut a gradient silently.
void RequireNoGradient(std::string_view call, const Tensor& tensor);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_TENSOR_OPEN_TAPE_H_
