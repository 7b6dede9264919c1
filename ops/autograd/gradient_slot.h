#ifndef LOCKSTEP_OPS_AUTOGRAD_GRADIENT_SLOT_H_
#define LOCKSTEP_OPS_AUTOGRAD_GRADIENT_SLOT_H_

#include <vector>

#include "ops/tensor/tensor.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep::internal {

// Where the gradient of one tensor adds up. Sparse plus dense is dense.
class GradientSlot {
 public:
  // For an operator's result.
  GradientSlot() = default;
  // For a leaf, with the storage that it declared.
  explicit GradientSlot(Storage declared) : is_leaf_(true), declared_(declared) {}

  bool is_leaf() const { return is_leaf_; }
  Storage declared() const { return declared_; }
  bool reached() const { return dense_.defined() || !sparse_terms_.empty(); }

  // Makes the sum dense and adds it up in `home`, a view of the reducer's bucket. Undefined undoes
  // it. A small lone term stays where it is, so that the reducer can copy many in one launch.
  void KeepIn(Tensor home);
  // Takes the sum to be at home from now on. Returns it as it was, for the caller to copy there if
  // it is elsewhere. Undefined unless reached.
  Tensor MoveHome();

  void Add(const Tensor& term);
  // Undefined unless reached.
  Tensor Sum();
  void Clear();

  // How many operators of the running backward pass have yet to give their part.
  int pending_uses = 0;

 private:
  void MakeDenseWritable();

  bool is_leaf_ = false;
  Storage declared_ = Storage::kDense;
  Tensor home_;
  Tensor dense_;
  // A term may also be another tensor's gradient, so it is copied before anything is added to it.
  bool owns_dense_ = false;
  // Merged only when read, so that a table used k times is sorted once and not k times.
  std::vector<Tensor> sparse_terms_;
};

// Whether it has declared a row-sparse gradient.
inline bool IsTable(const Tensor& tensor) {
  const auto& slot = tensor.state().slot;
  return slot && slot->declared() == Storage::kRowSparse;
}

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_AUTOGRAD_GRADIENT_SLOT_H_
