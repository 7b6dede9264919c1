#include "runtime/train/static_inputs.h"

#include <functional>
#include <utility>

#include "ops/device/graph.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/storage.h"

namespace lockstep {
namespace {

// Whether the batch has a label for each token of Batch::inputs, and not one for each sample.
bool LabelsEachToken(const FlatBatch& batch) {
  if (batch.features.empty() || !batch.labels.defined() || batch.labels.rank() == 0) return false;
  const FlatFeature& inputs = batch.features.front();
  return inputs.name.empty() && inputs.lengths.defined() && batch.labels.size(0) == inputs.items &&
         inputs.items != inputs.lengths.size(0);
}

Shape ShapeOfSlot(const FlatBatch& batch, const Tensor* part, bool padded) {
  if (padded && part == &batch.labels && LabelsEachToken(batch))
    return part->shape().With(0, CapacityFor(part->size(0)));
  for (const FlatFeature& feature : batch.features) {
    if (padded && feature.starts.defined() && (part == &feature.values || part == &feature.columns))
      return part->shape().With(0, CapacityFor(feature.items));
  }
  return part->shape();
}

// A batch's longest length varies more than its total, and so is rounded to fewer sizes. Steps past
// it change no bits, but a product's row count does, so the half-life stays that of an eager step.
internal::LengthBounds BoundsOfSlots(const FlatFeature& feature) {
  return {.steps = CapacityFor(feature.bounds.steps, 2), .half_life = feature.bounds.half_life};
}

std::vector<Tensor> TensorsOf(FlatBatch& batch) {
  std::vector<Tensor> tensors;
  for (const Tensor* part : batch.Parts()) tensors.push_back(*part);
  return tensors;
}

}  // namespace

std::vector<int64_t> StaticInputs::Describe(FlatBatch batch, bool padded) {
  std::vector<int64_t> sizes = {std::ssize(batch.Parts()), batch.labels.defined() ? 1 : 0,
                                LabelsEachToken(batch) ? 1 : 0,
                                static_cast<int64_t>(batch.noise.key.bits())};
  for (const FlatFeature& feature : batch.features) {
    const auto [steps, half_life] = BoundsOfSlots(feature);
    sizes.insert(sizes.end(), {static_cast<int64_t>(std::hash<std::string>()(feature.name)),
                               feature.csr_columns, steps, half_life});
  }
  for (const Tensor* part : batch.Parts()) {
    sizes.insert(sizes.end(), {static_cast<int64_t>(part->dtype()), part->rank()});
    const Shape shape = ShapeOfSlot(batch, part, padded);
    sizes.insert(sizes.end(), shape.sizes().begin(), shape.sizes().end());
  }
  return sizes;
}

StaticInputs::StaticInputs(FlatBatch like, bool padded)
    : slots_(std::move(like)), padded_(padded), labels_each_token_(LabelsEachToken(slots_)) {
  for (Tensor* part : slots_.Parts())
    *part = Tensor::Empty(ShapeOfSlot(slots_, part, padded), part->options());
  for (FlatFeature& feature : slots_.features) {
    if (feature.lengths.defined())
      feature.lengths =
          internal::LengthsStandIn(feature.lengths, {feature.starts, BoundsOfSlots(feature)});
  }
}

void StaticInputs::Fill(FlatBatch batch) { CopyAll(TensorsOf(slots_), TensorsOf(batch)); }

Batch StaticInputs::StandIn() const {
  Batch batch = slots_.Whole();
  for (const FlatFeature& feature : slots_.features) {
    if (!padded_ || !feature.starts.defined()) continue;
    const Tensor items = feature.starts.View({}, feature.starts.size(0) - 1);
    if (feature.name.empty()) {
      batch.inputs = internal::WithPadding(batch.inputs, items);
      if (labels_each_token_) batch.labels = internal::WithPadding(batch.labels, items);
    } else {
      batch.features.Set({feature.name, internal::WithPadding(batch.features[feature.name], items),
                          feature.lengths});
    }
  }
  return batch;
}

}  // namespace lockstep
