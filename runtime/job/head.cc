#include "runtime/job/head.h"

#include <cmath>
#include <utility>

#include "ops/elementwise/elementwise.h"
#include "ops/loss/loss.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "runtime/train/metric_sums.h"

namespace lockstep {
namespace {

// The metrics of a network with one output for each sample.
Metrics EvaluateScores(const World& world, const Network& network, const Parts<Dataset>& data,
                       void (MetricSums::*add)(const Tensor& scores, const Tensor& labels)) {
  MetricSums sums;
  data([&](const Dataset& part) {
    const std::vector<Tensor> both =
        Unstack(Transpose(Predict(world, part, [&](const Batch& batch) {
          return Stack({network.outputs(batch), batch.labels}, 1);
        })));
    (sums.*add)(both[0], both[1]);
  });
  return std::move(sums).Finish();
}

class Binary final : public Head {
 public:
  Targets targets() const override { return {2, DType::kFloat32}; }

  Tensor Losses(const Tensor& outputs, const Batch& batch) const override {
    return BinaryCrossEntropyWithLogits(outputs, batch.labels);
  }

  Metrics Evaluate(const World& world, const Network& network,
                   const Parts<Dataset>& data) const override {
    return EvaluateScores(world, network, data, &MetricSums::AddBinary);
  }

  std::vector<Prediction> Predictions(const World& world, const Network& network,
                                      const Dataset& data, const Names& classes) const override {
    std::vector<Prediction> predictions;
    for (const double logit : Predict(world, data, network.outputs).ToVector<float>())
      predictions.push_back({classes[logit > 0 ? 1 : 0], 1 / (1 + std::exp(-logit))});
    return predictions;
  }
};

class Regression final : public Head {
 public:
  Targets targets() const override { return {0, DType::kFloat32}; }

  Tensor Losses(const Tensor& outputs, const Batch& batch) const override {
    return SquaredError(outputs, batch.labels);
  }

  Metrics Evaluate(const World& world, const Network& network,
                   const Parts<Dataset>& data) const override {
    return EvaluateScores(world, network, data, &MetricSums::AddRegression);
  }

  std::vector<Prediction> Predictions(const World& world, const Network& network,
                                      const Dataset& data,
                                      const Names& /*classes*/) const override {
    std::vector<Prediction> predictions;
    for (const double value : Predict(world, data, network.outputs).ToVector<float>())
      predictions.push_back({.value = value});
    return predictions;
  }
};

class Classes : public Head {
 public:
  Targets targets() const final { return {kMostLabels, DType::kInt32}; }

  Tensor Losses(const Tensor& outputs, const Batch& batch) const final {
    return CrossEntropy(outputs, batch.labels);
  }

  Metrics Evaluate(const World& world, const Network& network,
                   const Parts<Dataset>& data) const override {
    MetricSums sums;
    data([&](const Dataset& part) { sums.AddClasses(world, part, network.outputs); });
    return std::move(sums).Finish();
  }

  std::vector<Prediction> Predictions(const World& world, const Network& network,
                                      const Dataset& data, const Names& classes) const override {
    const Tensor choices = Predict(world, data, [&](const Batch& batch) {
      const Tensor logits = network.outputs(batch);
      return Stack({Cast(ArgMax(logits, 1), DType::kFloat64),
                    Cast(Max(Softmax(logits), 1), DType::kFloat64)},
                   1);
    });
    std::vector<Prediction> predictions(data.size());
    const double* const choice = choices.data<double>();
    for (int64_t row = 0; row < data.size(); ++row)
      predictions[row] = {classes[static_cast<size_t>(choice[2 * row])], choice[2 * row + 1]};
    return predictions;
  }
};

class NextToken final : public Classes {
 public:
  Metrics Evaluate(const World& world, const Network& network,
                   const Parts<Dataset>& data) const override {
    Metrics metrics = Classes::Evaluate(world, network, data);
    metrics.values["perplexity"] = std::exp(metrics.values.at("loss"));
    return metrics;
  }

  std::vector<Prediction> Predictions(const World& world, const Network& network,
                                      const Dataset& data, const Names& classes) const override {
    return Classes::Predictions(world, {.outputs = network.next_logits}, data, classes);
  }
};

}  // namespace

std::shared_ptr<const Head> BinaryHead() { return std::make_shared<Binary>(); }
std::shared_ptr<const Head> RegressionHead() { return std::make_shared<Regression>(); }
std::shared_ptr<const Head> ClassesHead() { return std::make_shared<Classes>(); }
std::shared_ptr<const Head> NextTokenHead() { return std::make_shared<NextToken>(); }

}  // namespace lockstep
