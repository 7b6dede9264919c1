#ifndef LOCKSTEP_OPS_AUTOGRAD_TAPE_H_
#define LOCKSTEP_OPS_AUTOGRAD_TAPE_H_

#include <functional>
#include <memory>
#include <vector>

#include "ops/tensor/tensor.h"

namespace lockstep::internal {
class GradientSlot;
struct TapeEntry;
}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// While it lives, it records the operators that this thread applies to tensors that require a
// gradient. With no tape open nothing is recorded, so inference needs no special mode.
class Tape {
 public:
  // Told of each recorded leaf as soon as the pass has nothing more to add to it.
  using LeafListener = std::function<void(const internal::GradientSlot&)>;

  Tape();
  ~Tape();
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  // Adds the gradient of the sum of `result`'s elements to every leaf that it depends on. The
  // recording is freed as it is walked, so the tape ends empty.
  void Backward(const Tensor& result, const LeafListener& on_leaf_done = {});

  // Used by Record.
  void Append(internal::TapeEntry entry);

 private:
  std::vector<internal::TapeEntry> entries_;
  Tape* outer_;
};

// An operator's input, and its gradient as a function of the result's.
struct Partial {
  Tensor input;
  std::function<Tensor(const Tensor& result_gradient)> gradient;
};

// Puts an operator on the open tape, and returns `result`, which must be a new tensor. Only the
// partials of inputs that require a gradient are kept. Operators that they call are not recorded.
Tensor Record(Tensor result, std::vector<Partial> partials);

// The same for several results, or for inputs whose gradients share work. `backward` returns a
// gradient for each input. In both lists an undefined tensor stands for zero.
// The gradient of a CSR input or result is here the dense vector for its stored values.
using JointBackward = std::function<std::vector<Tensor>(const std::vector<Tensor>& gradients)>;
void Record(const std::vector<Tensor>& results, const std::vector<Tensor>& inputs,
            JointBackward backward);

// Whether Record would keep an operator with these inputs.
bool WouldRecord(const std::vector<Tensor>& inputs);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_AUTOGRAD_TAPE_H_
