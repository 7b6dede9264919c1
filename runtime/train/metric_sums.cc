#include "runtime/train/metric_sums.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/elementwise/elementwise.h"
#include "ops/loss/loss.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"

namespace lockstep {
namespace {

Tensor HostDoubles(const Tensor& vector) { return Cast(vector.To(Device::kCpu), DType::kFloat64); }

}  // namespace

void RankedScores::Add(double score, bool is_positive, double weight) {
  if (weight == 0) return;
  Side& side = is_positive ? positives_ : negatives_;
  if (weight != 1 || !side.weights.empty()) {
    side.weights.resize(side.scores.size(), 1);
    side.weights.push_back(weight);
  }
  side.scores.push_back(score);
}

void RankedScores::SortNegatives() {
  auto& [scores, weights] = negatives_;
  if (weights.empty()) return std::sort(scores.begin(), scores.end());
  std::vector<std::pair<double, double>> pairs(scores.size());
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i] = {scores[i], weights[i]};
  std::ranges::sort(pairs);
  double sum = 0;
  for (size_t i = 0; i < pairs.size(); ++i) {
    scores[i] = pairs[i].first;
    weights[i] = sum += pairs[i].second;
  }
}

double RankedScores::Auc() && {
  const auto is_nan = [](double score) { return std::isnan(score); };
  const std::vector<double>& negatives = negatives_.scores;
  if (std::ranges::any_of(negatives, is_nan) || std::ranges::any_of(positives_.scores, is_nan))
    return NAN;
  SortNegatives();
  const auto weight_before = [&](std::vector<double>::const_iterator end) {
    const int64_t count = end - negatives.begin();
    return negatives_.weights.empty() || count == 0 ? static_cast<double>(count)
                                                    : negatives_.weights[count - 1];
  };
  double half_wins = 0;
  double positive_weight = 0;
  for (size_t i = 0; i < positives_.scores.size(); ++i) {
    const double weight = positives_.weights.empty() ? 1 : positives_.weights[i];
    const auto ties = std::ranges::equal_range(negatives, positives_.scores[i]);
    half_wins += weight * (weight_before(ties.begin()) + weight_before(ties.end()));
    positive_weight += weight;
  }
  return half_wins / 2 / positive_weight / weight_before(negatives.end());
}

ScoredLabels ScoredLabels::Of(const Tensor& logits, const Tensor& labels,
                              const CrossEntropyOptions& options) {
  return {CrossEntropy(logits, labels, options), ArgMax(logits, -1)};
}

void MetricSums::AddBinary(const Tensor& logits, const Tensor& labels, const Tensor& weights) {
  const Tensor scores = HostDoubles(logits);
  const Tensor truth = HostDoubles(labels);
  const std::vector<double> weight = Count(scores.elements(), weights);
  AddTo("loss", BinaryCrossEntropyWithLogits(scores, truth), weight);
  double& right = sums_["accuracy"];
  for (int64_t i = 0; i < scores.elements(); ++i) {
    const double score = scores.data<double>()[i];
    const bool is_positive = truth.data<double>()[i] > 0.5;
    right += (score > 0) == is_positive ? weight[i] : 0;
    scores_.Add(score, is_positive, weight[i]);
  }
  sums_["auc"] = 0;
}

void MetricSums::AddRegression(const Tensor& predictions, const Tensor& targets,
                               const Tensor& weights, double scale) {
  const Tensor guesses = HostDoubles(predictions);
  const Tensor truth = HostDoubles(targets);
  const std::vector<double> weight = Count(guesses.elements(), weights);
  AddTo("loss", SquaredError(guesses, truth) * (scale * scale), weight);
  AddTo("mae", AbsoluteError(guesses, truth) * scale, weight);
}

void MetricSums::AddClasses(const World& world, const Module& module, const Dataset& data,
                            const std::function<Tensor(const Batch&)>& model,
                            const CrossEntropyOptions& options, bool with_auc) {
  const auto score = [&](const Batch& batch) {
    const Tensor logits = model(batch);
    ScoredLabels scored = ScoredLabels::Of(logits, batch.labels, options);
    if (with_auc) {
      const std::vector<Tensor> of_class = Unstack(Transpose(Cast(logits, DType::kFloat64)));
      scored.log_odds = of_class.at(1) - of_class.at(0);
    }
    return scored;
  };
  AddScored(world, module, data, score, options.ignored_label);
}

void MetricSums::AddScored(const World& world, const Module& module, const Dataset& data,
                           const std::function<ScoredLabels(const Batch&)>& score,
                           std::optional<int64_t> ignored_label) {
  // For each sample, by their weights: its loss, its right answers and its labels. For an AUC, its
  // log-odds and its label follow.
  const Tensor scores = Predict(world, module, data, [&](const Batch& batch) {
    const ScoredLabels scored = score(batch);
    Tensor losses = Cast(scored.losses, DType::kFloat64);
    const Tensor labels = Cast(batch.labels, DType::kFloat64);
    // No label equals NaN.
    const double ignored = ignored_label.has_value() ? static_cast<double>(*ignored_label) : NAN;
    Tensor counted = 1 - Equal(labels, ScalarLike(labels, ignored));
    if (batch.weights.defined()) {
      counted = counted * Cast(batch.weights, DType::kFloat64);
      losses = Where(counted, losses * counted, counted);
    }
    const Tensor right = Equal(Cast(scored.choices, DType::kFloat64), labels) * counted;
    std::vector<Tensor> columns = {losses, right, counted};
    if (scored.log_odds.defined()) columns.insert(columns.end(), {scored.log_odds, labels});
    const Tensor by_label = Stack(columns, 1);
    const bool labels_tokens = batch.lengths.defined() && batch.lengths.size(0) != by_label.size(0);
    return labels_tokens ? SumOverTime(Ragged(by_label, batch.lengths)) : by_label;
  });
  const bool with_auc = scores.size(1) > 3;
  double& loss = sums_["loss"];
  double& right = sums_["accuracy"];
  for (int64_t sample = 0; sample < data.size(); ++sample) {
    const double* const row = scores.data<double>() + sample * scores.size(1);
    loss += row[0];
    right += row[1];
    labels_ += row[2];
    if (with_auc) scores_.Add(row[3], row[4] == 1, row[2]);
  }
  if (with_auc) sums_["auc"] = 0;
  samples_ += data.size();
}

std::vector<double> MetricSums::Count(int64_t samples, const Tensor& weights) {
  std::vector<double> each =
      weights.defined() ? HostDoubles(weights).ToVector<double>() : std::vector<double>(samples, 1);
  for (const double weight : each) labels_ += weight;
  samples_ += samples;
  return each;
}

void MetricSums::AddTo(const std::string& name, const Tensor& values,
                       const std::vector<double>& weights) {
  double& sum = sums_[name];
  const std::vector<double> each = values.ToVector<double>();
  // A sample of no weight is left out, even if its loss is infinite.
  for (size_t i = 0; i < each.size(); ++i) sum += weights.at(i) == 0 ? 0 : weights[i] * each[i];
}

Metrics MetricSums::Finish() && {
  Metrics metrics{samples_, sums_};
  for (auto& [name, value] : metrics.values) value /= labels_;
  if (sums_.contains("auc")) metrics.values["auc"] = std::move(scores_).Auc();
  if (sums_.contains("mae")) metrics.values["rmse"] = std::sqrt(metrics.values["loss"]);
  return metrics;
}

}  // namespace lockstep
