#include "runtime/data/flat_batch.h"

#include <algorithm>
#include <cmath>

#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/row_merge.h"
#include "ops/tensor/storage.h"

namespace lockstep {
namespace {

FlatFeature Flatten(const Feature& feature, bool for_gpu) {
  FlatFeature flat{.name = feature.name, .values = feature.values, .lengths = feature.lengths};
  if (!for_gpu || !feature.values.defined()) return flat;
  if (feature.lengths.defined()) {
    const internal::DeviceLengths lengths = Ragged(feature.values, feature.lengths).on_device();
    flat.starts = lengths.starts;
    flat.bounds = lengths.bounds;
  } else if (feature.values.storage() == Storage::kCsr) {
    flat.starts = internal::CsrOffsets(feature.values);
    flat.columns = internal::CsrColumns(feature.values);
    flat.values = internal::StoredValues(feature.values);
    flat.csr_columns = feature.values.size(1);
  }
  if (flat.starts.defined()) flat.items = flat.values.size(0);
  return flat;
}

Tensor ValuesOfFeature(const FlatFeature& flat) {
  if (!flat.columns.defined()) return flat.values;
  return internal::MakeCsr({flat.starts.size(0) - 1, flat.csr_columns}, flat.starts, flat.columns,
                           flat.values);
}

void DropAllRows(Tensor& tensor) {
  if (!tensor.defined() || tensor.rank() == 0) return;
  tensor = tensor.storage() == Storage::kRowSparse
               ? WithNoRows(tensor.shape().With(0, 0), tensor.options())
               : TakeRows(tensor, Tensor::Empty({0}, {DType::kInt64, tensor.device()}));
}

bool IsSameTensor(const Tensor& first, const Tensor& second) {
  return first.defined() && second.defined() ? &first.state() == &second.state()
                                             : first.defined() == second.defined();
}

}  // namespace

void RequireSampleWeights(std::string_view owner, const Tensor& weights) {
  if (weights.storage() != Storage::kDense || weights.rank() != 1)
    throw BadInput(owner, ": the weights must be a dense vector, not ", weights.Describe());
  const Tensor all = Cast(weights.Detach(), DType::kFloat64).To(Device::kCpu);
  const double* const values = all.data<double>();
  for (int64_t i = 0; i < all.size(0); ++i) {
    if (std::isfinite(values[i]) && values[i] >= 0) continue;
    throw BadInput(owner, ": sample ", i, " has the weight ", values[i],
                   "; a weight is a finite number of 0 or more");
  }
}

FlatBatch FlatBatch::Of(const Batch& batch, bool for_gpu) {
  // Weights on a GPU are not checked, since reading them would make every step wait.
  if (batch.weights.defined() && batch.weights.device() == Device::kCpu)
    RequireSampleWeights("Batch::weights", batch.weights);
  FlatBatch flat{.labels = batch.labels, .weights = batch.weights, .noise = batch.noise};
  flat.features.push_back(Flatten({"", batch.inputs, batch.lengths}, for_gpu));
  for (const Feature& feature : batch.features) flat.features.push_back(Flatten(feature, for_gpu));
  return flat;
}

Batch FlatBatch::Whole() const {
  Batch batch{.inputs = ValuesOfFeature(features.front()),
              .labels = labels,
              .noise = noise,
              .lengths = features.front().lengths,
              .weights = weights};
  for (size_t i = 1; i < features.size(); ++i)
    batch.features.Set({features[i].name, ValuesOfFeature(features[i]), features[i].lengths});
  return batch;
}

std::vector<Tensor*> FlatBatch::Parts() {
  std::vector<Tensor*> parts;
  for (FlatFeature& feature : features)
    parts.insert(parts.end(),
                 {&feature.starts, &feature.columns, &feature.values, &feature.sources});
  parts.insert(parts.end(), {&labels, &weights, &noise.positions, &rows});
  std::erase_if(parts, [](const Tensor* part) { return !part->defined(); });
  return parts;
}

bool FlatBatch::IsDense() {
  return std::ranges::all_of(Parts(),
                             [](const Tensor* part) { return part->storage() == Storage::kDense; });
}

void FlatBatch::MoveTo(Device device) {
  for (Tensor* part : Parts()) *part = part->To(device);
}

Batch MoveBatch(const Batch& batch, Device device) {
  FlatBatch flat = FlatBatch::Of(batch, /*for_gpu=*/false);
  flat.MoveTo(device);
  return flat.Whole();
}

Batch WithNoSamples(const Batch& like) {
  FlatBatch flat = FlatBatch::Of(like, /*for_gpu=*/false);
  for (Tensor* part : flat.Parts()) DropAllRows(*part);
  for (FlatFeature& feature : flat.features) DropAllRows(feature.lengths);
  return flat.Whole();
}

bool HaveSameTensors(const Batch& first, const Batch& second) {
  const auto is_same_feature = [](const Feature& a, const Feature& b) {
    return a.name == b.name && IsSameTensor(a.values, b.values) &&
           IsSameTensor(a.lengths, b.lengths);
  };
  return IsSameTensor(first.inputs, second.inputs) && IsSameTensor(first.lengths, second.lengths) &&
         IsSameTensor(first.labels, second.labels) && IsSameTensor(first.weights, second.weights) &&
         IsSameTensor(first.noise.positions, second.noise.positions) &&
         first.noise.key.bits() == second.noise.key.bits() &&
         std::ranges::equal(first.features, second.features, is_same_feature);
}

}  // namespace lockstep
