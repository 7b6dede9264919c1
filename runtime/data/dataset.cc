#include "runtime/data/dataset.h"

#include <utility>

#include "ops/sparse/sparse.h"

namespace lockstep {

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

}  // namespace lockstep
