#include "runtime/data/dataset.h"

#include <algorithm>
#include <utility>

#include "ops/sparse/sparse.h"
#include "ops/tensor/tensor_state.h"
#include "runtime/io/checksum.h"

namespace lockstep {
namespace {

bool IsOnHost(const Tensor& tensor) { return !tensor.defined() || tensor.device() == Device::kCpu; }

int64_t BytesIn(const Tensor& tensor) {
  if (!tensor.defined()) return 0;
  const auto& csr = tensor.state().csr;
  return csr ? BytesIn(csr->columns) + BytesIn(tensor.state().values)
             : static_cast<int64_t>(tensor.byte_size());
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
  const auto take = [&](const Tensor& all) { return TakeRows(all, rows.To(all.device())); };
  return {.inputs = take(inputs_), .labels = labels_.defined() ? take(labels_) : Tensor()};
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
  if (labels_each_token_) {
    batch.labels = TakeRows(inputs_.With(labels_), rows).values();
  } else if (labels_.defined()) {
    batch.labels = TakeRows(labels_, rows.To(labels_.device()));
  }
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

}  // namespace lockstep
