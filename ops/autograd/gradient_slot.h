#ifndef LOCKSTEP_OPS_AUTOGRAD_GRADIENT_SLOT_H_
#define LOCKSTEP_OPS_AUTOGRAD_GRADIENT_SLOT_H_

#include <vector>

#include "ops/tensor/tensor.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep::internal {

// Accumulates the gradient of one tensor, like PyTorch's `.grad`. The sum is dense as soon as one
// term is dense.
class GradientSlot {
 public:
  // Makes the slot of an operator's result.
  GradientSlot() = default;
  // Makes the slot of a leaf, whose gradient has the storage given to RequireGradient.
  explicit GradientSlot(Storage declared) : is_leaf_(true), declared_(declared) {}

  bool is_leaf() const { return is_leaf_; }
  Storage declared() const { return declared_; }
  bool reached() const { return dense_.defined() || !sparse_terms_.empty() || is_marked_reached_; }
  // Notes that a gradient has reached a sharded table. Its rows' owners keep the values.
  void MarkReached() { is_marked_reached_ = true; }

  // Makes the gradient dense and accumulates it in `home`, a view of the reducer's bucket. An
  // undefined `home` undoes that. A gradient that is one small term is not copied there at once, so
  // that the reducer can copy many in one launch.
  void KeepIn(Tensor home);
  // Makes the bucket view given to KeepIn the gradient, and returns the gradient as it was, which
  // the caller must copy into the view if it lies elsewhere. Returns an undefined tensor if no term
  // was added.
  Tensor MoveHome();

  void Add(const Tensor& term);
  // The sum of the terms added so far, or an undefined tensor if there are none.
  Tensor Sum();
  void Clear();

  // How many operators of the running backward pass have yet to add their term to this gradient.
  int pending_uses = 0;

 private:
  void MakeDenseWritable();

  bool is_leaf_ = false;
  bool is_marked_reached_ = false;
  Storage declared_ = Storage::kDense;
  Tensor home_;
  Tensor dense_;
  // Whether dense_ may be changed in place. The first term may also be another tensor's gradient,
  // so it is copied before anything is added to it.
  bool owns_dense_ = false;
  // Row-sparse terms are merged only when the sum is read, so that an embedding table that is used
  // k times is sorted once and not k times.
  std::vector<Tensor> sparse_terms_;
};

// Whether `tensor` is an embedding table, that is, a leaf declared with a row-sparse gradient.
inline bool IsTable(const Tensor& tensor) {
  const auto& slot = tensor.state().slot;
  return slot && slot->declared() == Storage::kRowSparse;
}

// The slot in which a leaf's gradient adds up.
inline GradientSlot& SlotOf(const Tensor& leaf) { return *ValuesOf(leaf).state().slot; }

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_AUTOGRAD_GRADIENT_SLOT_H_
