#include "runtime/data/dataset.h"

#include <algorithm>
#include <utility>

#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/storage.h"
#include "runtime/data/flat_batch.h"
#include "runtime/io/checksum.h"

namespace lockstep {
namespace {

bool IsOnHost(const Tensor& tensor) { return !tensor.defined() || tensor.device() == Device::kCpu; }

int64_t BytesIn(const Tensor& tensor) {
  if (!tensor.defined()) return 0;
  return BytesIn(internal::CsrColumns(tensor)) +
         static_cast<int64_t>(internal::StoredValues(tensor).byte_size());
}

Tensor TakeIfDefined(const Tensor& all, const Tensor& rows) {
  return all.defined() ? TakeRows(all, rows.To(all.device())) : Tensor();
}

}  // namespace

TensorDataset::TensorDataset(Tensor inputs, Tensor labels)
    : inputs_(std::move(inputs)), labels_(std::move(labels)) {
  if (inputs_.rank() == 0) throw BadInput("TensorDataset: the inputs are a scalar, with no rows");
  if (labels_.defined() && (labels_.rank() == 0 || labels_.size(0) != inputs_.size(0))) {
    throw BadInput("TensorDataset: inputs ", inputs_.shape(), " and labels ", labels_.shape(),
                   " differ in their number of rows");
  }
}

Batch TensorDataset::Take(const Tensor& rows) const {
  return {.inputs = TakeIfDefined(inputs_, rows), .labels = TakeIfDefined(labels_, rows)};
}

uint32_t TensorDataset::Fingerprint() const { return Checksum().Add(inputs_).Add(labels_).value(); }

bool TensorDataset::IsThreadSafe() const { return IsOnHost(inputs_) && IsOnHost(labels_); }

std::optional<int64_t> TensorDataset::BytesToCopy() const {
  return BytesIn(inputs_) + BytesIn(labels_);
}

SequenceDataset::SequenceDataset(Ragged inputs, Tensor labels)
    : inputs_(std::move(inputs)), labels_(std::move(labels)) {
  if (labels_.defined() && (labels_.rank() == 0 || labels_.size(0) != inputs_.size())) {
    throw BadInput("SequenceDataset: labels ", labels_.shape(), " do not have a row for each of ",
                   inputs_.size(), " sequences");
  }
}

SequenceDataset::SequenceDataset(Ragged inputs, const Ragged& labels)
    : inputs_(std::move(inputs)), labels_(labels.values()), labels_each_token_(true) {
  if (!std::ranges::equal(inputs_.starts(), labels.starts()))
    throw BadInput("SequenceDataset: the inputs and labels differ in their lengths");
}

Batch SequenceDataset::Take(const Tensor& rows) const {
  const Ragged inputs = TakeRows(inputs_, rows);
  Batch batch{.inputs = inputs.values(), .lengths = inputs.lengths()};
  batch.labels = labels_each_token_ ? TakeRows(inputs_.With(labels_), rows).values()
                                    : TakeIfDefined(labels_, rows);
  return batch;
}

Tensor SequenceDataset::Lengths(const Tensor& rows) const {
  return TakeRows(inputs_.lengths(), rows);
}

bool SequenceDataset::IsThreadSafe() const {
  return IsOnHost(inputs_.values()) && IsOnHost(labels_);
}

std::optional<int64_t> SequenceDataset::BytesToCopy() const {
  return BytesIn(inputs_.values()) + BytesIn(labels_);
}

uint32_t SequenceDataset::Fingerprint() const {
  return Checksum().Add(inputs_.values()).Add(inputs_.lengths()).Add(labels_).value();
}

FeatureDataset::FeatureDataset(Features features, Tensor labels, Tensor weights)
    : features_(std::move(features)), labels_(std::move(labels)), weights_(std::move(weights)) {
  if (features_.empty()) throw BadInput("FeatureDataset: needs at least one feature");
  const auto rows_of = [](const Feature& feature) -> const Tensor& {
    return feature.lengths.defined() ? feature.lengths : feature.values;
  };
  const Feature& first = *features_.begin();
  const auto require_a_row_each = [&](std::string_view what, const Tensor& tensor) {
    if (!tensor.defined()) return;
    if (tensor.rank() == 0) throw BadInput("FeatureDataset: ", what, " is a scalar, with no rows");
    if (tensor.size(0) == rows_of(first).size(0)) return;
    throw BadInput("FeatureDataset: ", what, " has ", tensor.size(0), " rows, and \"", first.name,
                   "\" has ", rows_of(first).size(0));
  };
  for (const Feature& feature : features_)
    require_a_row_each(absl::StrCat("\"", feature.name, "\""), rows_of(feature));
  require_a_row_each("`labels`", labels_);
  require_a_row_each("`weights`", weights_);
  if (weights_.defined()) RequireSampleWeights("FeatureDataset", weights_);
  size_ = rows_of(first).size(0);

  for (const Feature& feature : features_) {
    if (!feature.lengths.defined()) continue;
    const Tensor& lengths =
        sequences_.emplace(feature.name, features_.sequences(feature.name)).first->second.lengths();
    if (!tokens_.defined()) tokens_ = Tensor::Zeros({size_}, {DType::kInt64});
    for (int64_t i = 0; i < size_; ++i) tokens_.data<int64_t>()[i] += lengths.data<int64_t>()[i];
  }
}

Batch FeatureDataset::Take(const Tensor& rows) const {
  Batch batch{.labels = TakeIfDefined(labels_, rows), .weights = TakeIfDefined(weights_, rows)};
  for (const auto& [name, values, lengths] : features_) {
    batch.features.Set(lengths.defined() ? Feature(name, TakeRows(sequences_.at(name), rows))
                                         : Feature(name, TakeIfDefined(values, rows)));
  }
  return batch;
}

Tensor FeatureDataset::Lengths(const Tensor& rows) const { return TakeIfDefined(tokens_, rows); }

std::vector<Tensor> FeatureDataset::AllTensors() const {
  std::vector<Tensor> all = {labels_, weights_};
  for (const Feature& feature : features_) all.insert(all.end(), {feature.values, feature.lengths});
  return all;
}

uint32_t FeatureDataset::Fingerprint() const {
  Checksum checksum;
  for (const Feature& feature : features_) checksum.Add(feature.name);
  for (const Tensor& tensor : AllTensors()) checksum.Add(tensor);
  return checksum.value();
}

bool FeatureDataset::IsThreadSafe() const { return std::ranges::all_of(AllTensors(), IsOnHost); }

std::optional<int64_t> FeatureDataset::BytesToCopy() const {
  int64_t bytes = 0;
  for (const Tensor& tensor : AllTensors()) bytes += BytesIn(tensor);
  return bytes;
}

}  // namespace lockstep
