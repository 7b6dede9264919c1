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

// The autograd tape. While it lives, it records the operators that this thread applies to tensors
// that require a gradient. With no tape open nothing is recorded, so inference needs no no_grad().
class Tape {
 public:
  // A hook that Backward calls for each recorded leaf, as soon as that leaf's gradient is complete.
  using LeafListener = std::function<void(const internal::GradientSlot&)>;

  Tape();
  ~Tape();
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  // Adds the gradient of the sum of `result`'s elements to every leaf that `result` depends on.
  // Each entry is freed once it has been used, so the tape ends empty.
  void Backward(const Tensor& result, const LeafListener& on_leaf_done = {});

  // Adds an operator's entry to the tape. Operators call Record instead.
  void Append(internal::TapeEntry entry);
  // What has been recorded, for Recompute.
  const std::vector<internal::TapeEntry>& entries() const { return entries_; }

 private:
  std::vector<internal::TapeEntry> entries_;
  Tape* outer_;
};

// One input of an operator, and the function that computes its gradient from the result's gradient.
struct Partial {
  Tensor input;
  std::function<Tensor(const Tensor& result_gradient)> gradient;
};

// Records an operator on the open tape, and returns `result`, which must be a new tensor. Only the
// partials of inputs that require a gradient are kept. Operators that a partial calls are not
// recorded.
Tensor Record(Tensor result, std::vector<Partial> partials);

// The backward function of an operator that has several results, or whose inputs' gradients share
// work. It maps the results' gradients to one gradient for each input. In both lists an undefined
// tensor stands for zero, and a sparse matrix's gradient is that of its stored values.
using JointBackward = std::function<std::vector<Tensor>(const std::vector<Tensor>& gradients)>;
void Record(const std::vector<Tensor>& results, const std::vector<Tensor>& inputs,
            JointBackward backward);

// Whether a tape is open and one of `inputs` requires a gradient, so that Record would keep the
// operator.
bool WouldRecord(const std::vector<Tensor>& inputs);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_AUTOGRAD_TAPE_H_
