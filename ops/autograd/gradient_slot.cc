#include "ops/autograd/gradient_slot.h"

#include <memory>
#include <utility>

#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/row_merge.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace internal {
namespace {

// A first term with more elements than this is copied into the bucket at once, so that no large
// gradient is held twice.
constexpr int64_t kLargestWaitingTerm = 1 << 16;

}  // namespace

void GradientSlot::KeepIn(Tensor home) {
  Clear();
  home_ = std::move(home);
}

Tensor GradientSlot::MoveHome() {
  if (!Sum().defined()) return {};
  owns_dense_ = true;
  return std::exchange(dense_, home_);
}

void GradientSlot::Add(const Tensor& term) {
  if (term.storage() == Storage::kRowSparse) {
    sparse_terms_.push_back(term);
  } else if (dense_.defined()) {
    MakeDenseWritable();
    AddInto(dense_, term);
  } else {
    dense_ = term;
    if (home_.defined() && term.elements() > kLargestWaitingTerm) MakeDenseWritable();
  }
}

Tensor GradientSlot::Sum() {
  if (sparse_terms_.empty()) return dense_;
  if (sparse_terms_.size() > 1) sparse_terms_ = {SumRowSparse(sparse_terms_)};
  const Tensor sparse = sparse_terms_.front();
  if (!dense_.defined()) {
    if (declared_ == Storage::kRowSparse) return sparse;
    dense_ = home_.defined() ? home_ : Tensor::Empty(sparse.shape(), sparse.options());
    owns_dense_ = true;
    Fill(dense_, 0);
  }
  MakeDenseWritable();
  AddRowsInto(dense_, sparse);
  sparse_terms_.clear();
  return dense_;
}

void GradientSlot::Clear() {
  dense_ = {};
  owns_dense_ = false;
  is_marked_reached_ = false;
  sparse_terms_.clear();
}

void GradientSlot::MakeDenseWritable() {
  if (std::exchange(owns_dense_, true)) return;
  if (home_.defined()) home_.CopyFrom(dense_);
  dense_ = home_.defined() ? home_ : dense_.Clone();
}

}  // namespace internal

}  // namespace lockstep
