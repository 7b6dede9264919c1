// The members of Tensor that carry or hold a gradient, and so need the tape.

#include <functional>

#include "ops/autograd/gradient_slot.h"
#include "ops/autograd/tape.h"
#include "ops/device/backend.h"
#include "ops/device/stream.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/open_tape.h"
#include "ops/tensor/row_merge.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

// Whether the tape would record an operator on `tensor`. Asking first spares the common case the
// cost of a Record that keeps nothing.
bool IsFollowed(const Tensor& tensor) {
  return internal::OpenTape() != nullptr && tensor.requires_gradient();
}

}  // namespace

Tensor Tensor::To(Device device) const {
  if (device == this->device()) return IsFollowed(*this) ? *this : Detach();
  const internal::TensorState& from = state();
  if (from.csr) {
    return internal::MakeCsr(shape(), from.csr->offsets.To(device), from.csr->columns.To(device),
                             from.values.To(device));
  }
  if (from.rows) {
    auto rows =
        std::make_shared<internal::RowSet>(from.rows->ids.To(device), from.rows->count.To(device));
    return internal::MakeRowSparse(shape(), std::move(rows), from.values.To(device));
  }
  const Tensor copy = Empty(shape(), {dtype(), device});
  if (device == Device::kCpu) {
    ReadInto(copy.bytes());
  } else {
    CopyBytes(copy.bytes(), device, bytes(), this->device(), byte_size());
  }
  if (!IsFollowed(*this)) return copy;
  return Record(copy, {{*this, [home = this->device()](const Tensor& dy) { return dy.To(home); }}});
}

Tensor Tensor::Clone() const {
  if (state().csr) return internal::WithValues(*this, state().values.Clone());
  const Tensor copy = Empty(shape(), options());
  CopyBytes(copy.bytes(), device(), bytes(), device(), byte_size());
  return IsFollowed(*this) ? Record(copy, {{*this, std::identity()}}) : copy;
}

Tensor Tensor::View(const Shape& shape, int64_t offset) const {
  const Tensor view = internal::Alias(*this, shape, offset);
  if (!IsFollowed(*this)) return view;
  return Record(view, {{*this, [whole = this->shape(), offset](const Tensor& dy) {
                          if (dy.elements() == whole.elements()) return dy.View(whole);
                          const Tensor dx = Zeros(whole, dy.options());
                          dx.View(dy.shape(), offset).CopyFrom(dy);
                          return dx;
                        }}});
}

void Tensor::CopyFrom(const Tensor& source) const {
  if (source.shape() != shape() || source.dtype() != dtype()) {
    throw BadInput("CopyFrom: cannot overwrite ", Describe(), " with ", source.Describe());
  }
  internal::RequireNoGradient("CopyFrom", source);
  if (state().slot && !state().slot->is_leaf()) internal::RequireNoGradient("CopyFrom", *this);
  CopyBytes(bytes(), device(), source.bytes(), source.device(), byte_size());
}

Tensor Tensor::RequireGradient(Storage storage) const {
  if (state().rows || (state().csr && storage != Storage::kRowSparse)) {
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
  if (storage() != Storage::kDense) return internal::WithValues(*this, state().values.gradient());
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
