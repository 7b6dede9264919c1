#include "runtime/train/static_inputs.h"

#include <memory>
#include <utility>

#include "ops/device/graph.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

Shape ShapeOfSlot(const FlatBatch& batch, const Tensor* part, bool padded) {
  const bool has_items =
      batch.starts.defined() && (part == &batch.values || part == &batch.columns);
  return padded && has_items ? part->shape().With(0, CapacityFor(batch.items)) : part->shape();
}

// The longest of a batch varies more than its sum, and so has fewer sizes. Steps past it change no
// bits, but a product's rows do, so the half-life stays that of an eager step.
internal::LengthBounds BoundsOfSlots(const FlatBatch& batch) {
  return {.steps = CapacityFor(batch.bounds.steps, 2), .half_life = batch.bounds.half_life};
}

std::vector<Tensor> TensorsOf(FlatBatch& batch) {
  std::vector<Tensor> tensors;
  for (const Tensor* part : batch.Parts()) tensors.push_back(*part);
  return tensors;
}

}  // namespace

std::vector<int64_t> StaticInputs::Describe(FlatBatch batch, bool padded) {
  const auto [steps, half_life] = BoundsOfSlots(batch);
  std::vector<int64_t> sizes = {std::ssize(batch.Parts()), batch.csr_columns, steps, half_life};
  for (const Tensor* part : batch.Parts()) {
    sizes.insert(sizes.end(), {static_cast<int64_t>(part->dtype()), part->rank()});
    const Shape shape = ShapeOfSlot(batch, part, padded);
    sizes.insert(sizes.end(), shape.sizes().begin(), shape.sizes().end());
  }
  return sizes;
}

StaticInputs::StaticInputs(FlatBatch like, bool padded)
    : slots_(std::move(like)), padded_(padded && slots_.starts.defined()) {
  for (Tensor* part : slots_.Parts())
    *part = Tensor::Empty(ShapeOfSlot(slots_, part, padded), part->options());
  if (!slots_.lengths.defined()) return;
  slots_.lengths = slots_.lengths.Detach();
  slots_.lengths.state().lengths =
      std::make_shared<internal::DeviceLengths>(slots_.starts, BoundsOfSlots(slots_));
}

void StaticInputs::Fill(FlatBatch batch) { CopyAll(TensorsOf(slots_), TensorsOf(batch)); }

Batch StaticInputs::StandIn() const {
  Batch batch = slots_.Whole();
  if (padded_)
    batch.inputs =
        internal::Wrap({batch.inputs, slots_.starts.View({}, slots_.starts.size(0) - 1)});
  return batch;
}

}  // namespace lockstep
