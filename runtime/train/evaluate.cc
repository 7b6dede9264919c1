#include "runtime/train/evaluate.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "ops/elementwise/elementwise.h"
#include "ops/loss/loss.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "runtime/data/sampling.h"
#include "runtime/train/agreement.h"

namespace lockstep {
namespace {

constexpr int64_t kBatchRows = 1024;
// Bounds the memory of a batch of sequences, which may have a whole vocabulary's logits a token.
constexpr int64_t kBatchTokens = 4096;

std::vector<Range> CutIntoBatches(const Dataset& data) {
  std::vector<Range> batches;
  for (int64_t begin = 0; begin < data.size(); begin = batches.back().end) {
    Range& batch = batches.emplace_back(begin, std::min(begin + kBatchRows, data.size()));
    const Tensor lengths = data.Lengths(NumbersIn(batch));
    if (!lengths.defined()) continue;
    std::vector<int64_t> ends = lengths.ToVector<int64_t>();
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    batch.end =
        begin + (std::upper_bound(ends.begin() + 1, ends.end(), kBatchTokens) - ends.begin());
  }
  return batches;
}

Tensor HostDoubles(const Tensor& vector) { return Cast(vector.To(Device::kCpu), DType::kFloat64); }

// The chance that a positive sample scores above a negative one, where a tie counts half.
double Auc(const std::vector<double>& scores, const std::vector<double>& labels) {
  if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); })) return NAN;
  std::vector<double> negatives;
  std::vector<double> positives;
  for (size_t i = 0; i < scores.size(); ++i)
    (labels[i] > 0.5 ? positives : negatives).push_back(scores[i]);
  std::ranges::sort(negatives);
  double half_wins = 0;
  for (const double score : positives) {
    const auto ties = std::ranges::equal_range(negatives, score);
    half_wins +=
        static_cast<double>((ties.begin() - negatives.begin()) + (ties.end() - negatives.begin()));
  }
  return half_wins / 2 / static_cast<double>(positives.size()) /
         static_cast<double>(negatives.size());
}

}  // namespace

Tensor Predict(const World& world, const Dataset& data,
               const std::function<Tensor(const Batch&)>& model) {
  if (data.size() == 0) throw BadInput("Predict: the data set is empty");
  if (world.size() > 1) RequireOnAllRanks(world.communicator(), FactsOfData(data));
  const auto apply = [&](Range rows) {
    const Tensor outputs = model(TakeBatch(data, NumbersIn(rows), world.device()));
    if (outputs.rank() == 0 || outputs.size(0) != rows.size()) {
      throw BadInput("Predict: the model gave shape ", outputs.shape(), " for ", rows.size(),
                     " rows");
    }
    return outputs.To(Device::kCpu);
  };

  const std::vector<Range> batches = CutIntoBatches(data);
  const Range mine = ShardOf({0, std::ssize(batches)}, world.rank(), world.size());
  std::vector<Tensor> outputs;
  for (int64_t batch = mine.begin; batch < mine.end; ++batch)
    outputs.push_back(apply(batches[batch]));
  // A rank with no batch still has to know the type and width of the others' rows.
  if (outputs.empty()) outputs.push_back(Slice(apply({0, 1}), 0, 0, 0));
  return world.communicator().AllGather(Concatenate(outputs));
}

Metrics BinaryMetrics(const Tensor& logits, const Tensor& labels) {
  const Tensor host_logits = HostDoubles(logits);
  const Tensor host_labels = HostDoubles(labels);
  const double loss = Mean(BinaryCrossEntropyWithLogits(host_logits, host_labels)).item();
  const std::vector<double> scores = host_logits.ToVector<double>();
  const std::vector<double> truth = host_labels.ToVector<double>();
  double right = 0;
  for (size_t i = 0; i < scores.size(); ++i) right += (scores[i] > 0) == (truth[i] > 0.5) ? 1 : 0;
  return {logits.elements(),
          {{"loss", loss},
           {"accuracy", right / static_cast<double>(scores.size())},
           {"auc", Auc(scores, truth)}}};
}

Metrics ClassMetrics(const World& world, const Dataset& data,
                     const std::function<Tensor(const Batch&)>& model) {
  // For each sample: its loss, its right answers and its labels.
  const Tensor scores = Predict(world, data, [&](const Batch& batch) {
    const Tensor logits = model(batch);
    const Tensor losses = Cast(CrossEntropy(logits, batch.labels), DType::kFloat64);
    const Tensor right =
        Equal(Cast(ArgMax(logits, -1), DType::kFloat64), Cast(batch.labels, DType::kFloat64));
    const Tensor by_label =
        Stack({losses, right, Tensor::Full(losses.shape(), 1, losses.options())}, 1);
    const bool labels_tokens = batch.lengths.defined() && batch.lengths.size(0) != by_label.size(0);
    return labels_tokens ? SumOverTime(Ragged(by_label, batch.lengths)) : by_label;
  });
  const std::vector<double> sums = Sum(scores, 0).ToVector<double>();
  return {data.size(), {{"loss", sums[0] / sums[2]}, {"accuracy", sums[1] / sums[2]}}};
}

Metrics RegressionMetrics(const Tensor& predictions, const Tensor& targets) {
  const Tensor guesses = HostDoubles(predictions);
  const Tensor truth = HostDoubles(targets);
  const double loss = Mean(SquaredError(guesses, truth)).item();
  return {predictions.elements(),
          {{"loss", loss},
           {"rmse", std::sqrt(loss)},
           {"mae", Mean(AbsoluteError(guesses, truth)).item()}}};
}

}  // namespace lockstep
