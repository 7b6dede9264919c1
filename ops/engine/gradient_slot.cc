#include "ops/engine/gradient_slot.h"

#include <memory>
#include <utility>

#include "ops/engine/in_place.h"
#include "ops/engine/launch.h"
#include "ops/engine/tensor_state.h"
#include "ops/sparse/row_merge.h"

namespace lockstep {
namespace internal {
namespace {

// A larger term goes home at once, so that no large gradient is held twice.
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
  sparse_terms_.clear();
}

void GradientSlot::MakeDenseWritable() {
  if (std::exchange(owns_dense_, true)) return;
  if (home_.defined()) home_.CopyFrom(dense_);
  dense_ = home_.defined() ? home_ : dense_.Clone();
}

}  // namespace internal

Tensor Tensor::RequireGradient(Storage storage) const {
  if (state().csr && storage != Storage::kRowSparse) {
    state().values = state().values.Detach().RequireGradient();
    return *this;
  }
  RequireFloating("RequireGradient", *this);
  if (storage == Storage::kCsr || (storage == Storage::kRowSparse && rank() != 2)) {
    throw BadInput("RequireGradient: the gradient of ", Describe(),
                   " can be dense or, for a matrix, row-sparse");
  }
  state().slot = std::make_shared<internal::GradientSlot>(storage);
  return *this;
}

Tensor Tensor::gradient() const {
  if (state().csr) return internal::WithValues(*this, state().values.gradient());
  if (!requires_gradient() || !state().slot->is_leaf()) {
    throw BadInput("gradient: ", Describe(), " is not a leaf; see RequireGradient");
  }
  if (has_gradient()) return state().slot->Sum();
  return state().slot->declared() == Storage::kRowSparse ? WithNoRows(shape(), options())
                                                         : Zeros(shape(), options());
}

bool Tensor::has_gradient() const {
  return requires_gradient() && internal::ValuesOf(*this).state().slot->reached();
}

void Tensor::ClearGradient() const {
  if (requires_gradient()) internal::ValuesOf(*this).state().slot->Clear();
}

}  // namespace lockstep
