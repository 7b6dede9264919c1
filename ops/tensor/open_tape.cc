#include "ops/tensor/open_tape.h"

namespace lockstep {
namespace {

thread_local Tape* open_tape = nullptr;

}  // namespace

Tape*& internal::OpenTape() { return open_tape; }

void internal::RequireNoGradient(std::string_view call, const Tensor& tensor) {
  if (open_tape != nullptr && tensor.requires_gradient()) {
    throw BadInput(call, ": no gradient flows through it, and ", tensor.Describe(),
                   " has one; to stop the gradient there, pass its Detach()");
  }
}

}  // namespace lockstep
