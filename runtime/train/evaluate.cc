#include "runtime/train/evaluate.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "ops/loss/loss.h"
#include "ops/primitives/arguments.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "runtime/data/sampling.h"

namespace lockstep {
namespace {

constexpr int64_t kBatchRows = 1024;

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
  const auto apply = [&](Range rows) {
    const Tensor outputs = model(TakeBatch(data, NumbersIn(rows), world.device()));
    if (outputs.rank() == 0 || outputs.size(0) != rows.size()) {
      throw BadInput("Predict: the model gave shape ", outputs.shape(), " for ", rows.size(),
                     " rows");
    }
    return outputs.To(Device::kCpu);
  };

  const Range batches =
      ShardOf({0, DivideRoundingUp(data.size(), kBatchRows)}, world.rank(), world.size());
  std::vector<Tensor> outputs;
  for (int64_t batch = batches.begin; batch < batches.end; ++batch) {
    outputs.push_back(apply({batch * kBatchRows, std::min((batch + 1) * kBatchRows, data.size())}));
  }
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
