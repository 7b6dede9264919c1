#include "runtime/train/metric_sums.h"

#include <algorithm>
#include <cmath>

#include "ops/elementwise/elementwise.h"
#include "ops/loss/loss.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"

namespace lockstep {
namespace {

Tensor HostDoubles(const Tensor& vector) { return Cast(vector.To(Device::kCpu), DType::kFloat64); }

// The chance that a positive sample scores above a negative one, where a tie counts half.
double Auc(std::vector<double>& negatives, const std::vector<double>& positives) {
  const auto is_nan = [](double score) { return std::isnan(score); };
  if (std::ranges::any_of(negatives, is_nan) || std::ranges::any_of(positives, is_nan)) return NAN;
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

void MetricSums::AddBinary(const Tensor& logits, const Tensor& labels) {
  const Tensor scores = HostDoubles(logits);
  const Tensor truth = HostDoubles(labels);
  AddTo("loss", BinaryCrossEntropyWithLogits(scores, truth));
  double& right = sums_["accuracy"];
  for (int64_t i = 0; i < scores.elements(); ++i) {
    const double score = scores.data<double>()[i];
    const bool is_positive = truth.data<double>()[i] > 0.5;
    right += (score > 0) == is_positive ? 1 : 0;
    (is_positive ? positives_ : negatives_).push_back(score);
  }
  sums_["auc"] = 0;
  samples_ += scores.elements();
  labels_ = static_cast<double>(samples_);
}

void MetricSums::AddRegression(const Tensor& predictions, const Tensor& targets) {
  const Tensor guesses = HostDoubles(predictions);
  const Tensor truth = HostDoubles(targets);
  AddTo("loss", SquaredError(guesses, truth));
  AddTo("mae", AbsoluteError(guesses, truth));
  samples_ += guesses.elements();
  labels_ = static_cast<double>(samples_);
}

void MetricSums::AddClasses(const World& world, const Dataset& data,
                            const std::function<Tensor(const Batch&)>& model,
                            const CrossEntropyOptions& options) {
  // For each sample: its loss, its right answers and its labels.
  const Tensor scores = Predict(world, data, [&](const Batch& batch) {
    const Tensor logits = model(batch);
    const Tensor losses = Cast(CrossEntropy(logits, batch.labels, options), DType::kFloat64);
    const Tensor labels = Cast(batch.labels, DType::kFloat64);
    // No label equals NaN.
    const double ignored =
        options.ignored_label.has_value() ? static_cast<double>(*options.ignored_label) : NAN;
    const Tensor counted = 1 - Equal(labels, ScalarLike(labels, ignored));
    const Tensor right = Equal(Cast(ArgMax(logits, -1), DType::kFloat64), labels) * counted;
    const Tensor by_label = Stack({losses, right, counted}, 1);
    const bool labels_tokens = batch.lengths.defined() && batch.lengths.size(0) != by_label.size(0);
    return labels_tokens ? SumOverTime(Ragged(by_label, batch.lengths)) : by_label;
  });
  AddTo("loss", Slice(scores, 1, 0, 1));
  AddTo("accuracy", Slice(scores, 1, 1, 2));
  labels_ += Sum(Slice(scores, 1, 2, 3)).item();
  samples_ += data.size();
}

void MetricSums::AddTo(const std::string& name, const Tensor& values) {
  double& sum = sums_[name];
  for (const double value : values.ToVector<double>()) sum += value;
}

Metrics MetricSums::Finish() && {
  Metrics metrics{samples_, sums_};
  for (auto& [name, value] : metrics.values) value /= labels_;
  if (sums_.contains("auc")) metrics.values["auc"] = Auc(negatives_, positives_);
  if (sums_.contains("mae")) metrics.values["rmse"] = std::sqrt(metrics.values["loss"]);
  return metrics;
}

}  // namespace lockstep
