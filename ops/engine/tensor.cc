#include "ops/engine/tensor.h"

#include <functional>
#include <limits>

#include "ops/engine/allocator.h"
#include "ops/engine/backend.h"
#include "ops/engine/fault.h"
#include "ops/engine/in_place.h"
#include "ops/engine/recording.h"
#include "ops/engine/stream.h"
#include "ops/engine/tape_entry.h"
#include "ops/engine/tensor_state.h"

namespace lockstep {
namespace {

using internal::CsrPattern;
using internal::RowSet;
using internal::TensorState;

Tensor FromState(TensorState state) {
  return Tensor(std::make_shared<TensorState>(std::move(state)));
}

Error KeptPastRecording() {
  return BadInput("a tensor of a recorded step was kept past it; turn replay off to keep one");
}

// Saves the common case the cost of a Record that would keep nothing.
bool IsFollowed(const Tensor& tensor) {
  return internal::OpenTape() != nullptr && tensor.requires_gradient();
}

void RequireNoPadding(const TensorState& state) {
  if (!state.padded) return;
  RequireNotRecording("an operator that needs a batch's exact size", /*is_for_padding=*/true);
  throw KeptPastRecording();
}

}  // namespace

Tensor Tensor::Empty(const Shape& shape, TensorOptions options) {
  if (shape.elements() > std::numeric_limits<int64_t>::max() / 16) {
    throw BadInput("a dense tensor of shape ", shape, " is larger than any memory");
  }
  return FromState(
      {shape, options, Allocate(options.device, shape.elements() * SizeOf(options.dtype))});
}

Tensor Tensor::Zeros(const Shape& shape, TensorOptions options) { return Full(shape, 0, options); }

Tensor Tensor::Full(const Shape& shape, double value, TensorOptions options) {
  const Tensor tensor = Empty(shape, options);
  Fill(tensor, value);
  return tensor;
}

Tensor Tensor::Adopt(std::shared_ptr<std::byte> memory, size_t count, const Shape& shape,
                     DType dtype) {
  if (std::cmp_not_equal(count, shape.elements())) {
    throw BadInput("FromVector: ", count, " values do not fill shape ", shape);
  }
  return FromState({shape, {.dtype = dtype}, std::move(memory)});
}

TensorState& Tensor::state() const {
  if (!defined()) throw BadInput("an undefined tensor was used");
  return *state_;
}

const Shape& Tensor::shape() const {
  if (!state().csr) RequireNoPadding(state());
  return state().shape;
}

TensorOptions Tensor::options() const { return state().options; }

Storage Tensor::storage() const {
  if (state().csr) return Storage::kCsr;
  return state().rows ? Storage::kRowSparse : Storage::kDense;
}

std::string Tensor::Describe() const {
  constexpr const char* kStorages[] = {"", "CSR ", "row-sparse "};
  return absl::StrCat(kStorages[static_cast<int>(storage())], NameOf(dtype()), " ", shape(), " on ",
                      NameOf(device()));
}

std::byte* Tensor::bytes() const {
  if (storage() != Storage::kDense) {
    throw BadInput("a dense tensor is needed, not ", Describe(), "; see ToDense");
  }
  RequireNoPadding(state());
  if (state().lengths) {
    RequireNotRecording("a use of Batch::lengths other than in a Ragged");
    throw KeptPastRecording();
  }
  return state().memory.get();
}

void Tensor::RequireDType(DType dtype) const {
  if (dtype != this->dtype()) throw BadInput("cannot read ", Describe(), " as ", NameOf(dtype));
}

void Tensor::ReadInto(void* host) const {
  RequireNotRecording("a read by the host, as in item() or ToVector()");
  ReadOrThrowFault(host, bytes(), device(), byte_size());
}

double Tensor::item() const {
  if (elements() != 1) throw BadInput("item: ", Describe(), " is not a single element");
  return Converted(*this, DType::kFloat64).ToVector<double>()[0];
}

Tensor Tensor::To(Device device) const {
  if (device == this->device()) return IsFollowed(*this) ? *this : Detach();
  const TensorState& from = state();
  if (from.csr) {
    return internal::MakeCsr(shape(), from.csr->offsets.To(device), from.csr->columns.To(device),
                             from.values.To(device));
  }
  if (from.rows) {
    auto rows = std::make_shared<RowSet>(from.rows->ids.To(device), from.rows->count.To(device));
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

Tensor Tensor::Detach() const {
  if (state().padded)
    return internal::Wrap({state().padded->whole.Detach(), state().padded->count});
  TensorState alias = state();
  alias.slot = nullptr;
  if (alias.csr) alias.values = alias.values.Detach();
  return FromState(std::move(alias));
}

Tensor Tensor::View(const Shape& shape, int64_t offset) const {
  if (offset < 0 || shape.elements() > elements() - offset) {
    throw BadInput("View: shape ", shape, " at offset ", offset, " is outside ", Describe());
  }
  const Tensor view =
      FromState({shape, options(), {state().memory, bytes() + offset * SizeOf(dtype())}});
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

bool Tensor::requires_gradient() const { return internal::ValuesOf(*this).state().slot != nullptr; }

namespace internal {

Padded Unwrap(const Tensor& tensor) {
  return tensor.state().padded ? *tensor.state().padded : Padded{tensor};
}

Tensor Wrap(const Padded& padded) {
  if (!padded.count.defined()) return padded.whole;
  TensorState state = padded.whole.state();
  state.padded = std::make_shared<Padded>(padded);
  if (state.csr) {
    state.values = Wrap({state.values, padded.count});
    state.csr =
        std::make_shared<CsrPattern>(state.csr->offsets, Wrap({state.csr->columns, padded.count}));
  }
  return FromState(std::move(state));
}

Tensor WithValues(const Tensor& like, Tensor values) {
  if (!like.state().csr) return values;
  return FromState({.shape = like.shape(),
                    .options = values.options(),
                    .values = std::move(values),
                    .csr = like.state().csr});
}

Tensor MakeCsr(const Shape& shape, Tensor offsets, Tensor columns, Tensor values) {
  return FromState({.shape = shape,
                    .options = values.options(),
                    .values = std::move(values),
                    .csr = std::make_shared<CsrPattern>(std::move(offsets), std::move(columns))});
}

Tensor MakeRowSparse(const Shape& shape, std::shared_ptr<const RowSet> rows, Tensor values) {
  return FromState({.shape = shape,
                    .options = values.options(),
                    .values = std::move(values),
                    .rows = std::move(rows)});
}

}  // namespace internal
}  // namespace lockstep
