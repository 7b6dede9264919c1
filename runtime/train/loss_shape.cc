#include "runtime/train/loss_shape.h"

#include <algorithm>
#include <vector>

#include "ops/tensor/tensor_state.h"

namespace lockstep {

void RequireALossForEachSample(const Tensor& losses) {
  if (losses.defined() && internal::Unwrap(losses).whole.rank() > 0) return;
  throw BadInput("the loss function returned ", losses.defined() ? "a scalar" : "nothing",
                 ". Return a loss for each sample, and the trainer takes the mean over all ranks");
}

bool CheckShapeOfLosses(const Shape& losses, const Batch& batch, int64_t samples) {
  if (samples < 2) return false;
  bool is_mean = losses.elements() == 1;
  bool is_broadcast = losses == Shape{samples, samples};
  if (!is_mean && !is_broadcast) return true;

  // Other labels suit a loss for each class or output, and so may two losses for each sample.
  is_broadcast = is_broadcast && samples > 2 && batch.labels.defined() &&
                 IsFloating(batch.labels.dtype()) && batch.labels.elements() == samples;
  std::vector<Feature> inputs(batch.features.begin(), batch.features.end());
  if (batch.inputs.defined()) inputs.emplace_back("", batch.inputs, batch.lengths);
  for (const auto& [name, values, lengths] : inputs) {
    // A loop may have given Step a batch of other rows.
    const Tensor& rows = lengths.defined() ? lengths : values;
    if (rows.rank() == 0 || rows.size(0) != samples) return false;
    // A loss for each token is square if a sample has as many tokens as the batch has samples.
    if (values.rank() > 1 && values.size(1) == samples) is_broadcast = false;
    if (!lengths.defined()) continue;
    if (std::ranges::count(lengths.ToVector<int64_t>(), samples) > 0) is_broadcast = false;
    // Short sequences may have just one token, or one next token, to predict.
    if (values.size(0) <= samples + 1) is_mean = false;
  }
  if (is_mean) {
    throw BadInput("the loss function returned shape ", losses, " for ", samples,
                   " samples. Return a loss for each sample, and the trainer takes the mean over "
                   "all ranks");
  }
  if (is_broadcast) {
    throw BadInput("the loss function returned shape ", losses, " for ", samples,
                   " samples with labels of shape ", batch.labels.shape(),
                   ", as broadcasting a column against a vector does. Give the predictions the "
                   "labels' shape, or if each row is one sample's, return Mean(losses, 1)");
  }
  return false;
}

}  // namespace lockstep
