#include "ops/tensor/tensor.h"

#include <limits>

#include "ops/device/allocator.h"
#include "ops/device/backend.h"
#include "ops/device/fault.h"
#include "ops/device/graph.h"
#include "ops/device/host_constants.h"
#include "ops/device/stream.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/shard.h"
#include "ops/tensor/tensor_state.h"
#include "ops/tensor/trained_parameters.h"

namespace lockstep {
namespace {

using internal::CsrPattern;
using internal::TensorState;

Tensor FromState(TensorState state) {
  return Tensor(std::make_shared<TensorState>(std::move(state)));
}

Error KeptPastCapture() {
  return BadInput("a tensor of a captured step was kept past it; turn replay off to keep one");
}

void RequireNoPadding(const TensorState& state) {
  if (!state.padded) return;
  RequireNotCapturing("an operator that needs a batch's exact size", /*is_for_padding=*/true);
  throw KeptPastCapture();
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
  HostConstants::Note(value);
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
  if (!defined()) {
    throw BadInput(
        "an undefined tensor was used. If it is batch.inputs and the data has named features, read "
        "batch.features[\"name\"]");
  }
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
  if (state().shard) {
    throw BadInput("the table \"", state().shard->name,
                   "\" is sharded, so no rank has all of it. Only Lookup, Factorize and a CSR "
                   "matrix's MatMul can read it; for any other use, declare no features for it");
  }
  if (state().lengths) {
    RequireNotCapturing("a use of Batch::lengths other than in a Ragged");
    throw KeptPastCapture();
  }
  return state().memory.get();
}

void Tensor::RequireDType(DType dtype) const {
  if (dtype != this->dtype()) throw BadInput("cannot read ", Describe(), " as ", NameOf(dtype));
}

void Tensor::ReadInto(void* host) const {
  RequireNotCapturing("a read by the host, as in item() or ToVector()");
  ReadOrThrowFault(host, bytes(), device(), byte_size());
}

double Tensor::item() const {
  if (elements() != 1) throw BadInput("item: ", Describe(), " is not a single element");
  return Converted(*this, DType::kFloat64).ToVector<double>()[0];
}

Tensor Tensor::Detach() const {
  if (state().padded)
    return internal::Wrap({state().padded->whole.Detach(), state().padded->count});
  TensorState alias = state();
  alias.slot = nullptr;
  alias.is_parameter = false;
  if (alias.values.defined()) alias.values = alias.values.Detach();
  return FromState(std::move(alias));
}

bool Tensor::requires_gradient() const {
  const TensorState& values = internal::ValuesOf(*this).state();
  return values.slot && !(values.is_parameter && internal::TrainedParameters::Excludes(*this));
}

namespace internal {

Tensor Alias(const Tensor& tensor, const Shape& shape, int64_t offset) {
  if (offset < 0 || shape.elements() > tensor.elements() - offset) {
    throw BadInput("View: shape ", shape, " at offset ", offset, " is outside ", tensor.Describe());
  }
  return FromState({shape,
                    tensor.options(),
                    {tensor.state().memory, tensor.bytes() + offset * SizeOf(tensor.dtype())}});
}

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
  if (like.state().rows) return MakeRowSparse(like.shape(), like.state().rows, std::move(values));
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
