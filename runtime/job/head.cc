#include "runtime/job/head.h"

#include <cmath>
#include <utility>

#include "ops/elementwise/elementwise.h"
#include "ops/indexing/indexing.h"
#include "ops/loss/loss.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "runtime/train/metric_sums.h"

namespace lockstep {
namespace {

// The metrics of a network with one output for each sample. `add` is given the sums, and vectors of
// outputs, labels and weights.
template <typename Add>
Metrics EvaluateScores(const World& world, const Network& network, const Parts<Dataset>& data,
                       const Add& add) {
  MetricSums sums;
  data([&](const Dataset& part) {
    std::vector<Tensor> vectors =
        Unstack(Transpose(Predict(world, network.module, part, [&](const Batch& batch) {
          std::vector<Tensor> columns = {network.outputs(batch), batch.labels};
          if (batch.weights.defined()) columns.push_back(Cast(batch.weights, batch.labels.dtype()));
          return Stack(columns, 1);
        })));
    vectors.resize(3);
    add(sums, vectors[0], vectors[1], vectors[2]);
  });
  return std::move(sums).Finish();
}

class Binary final : public Head {
 public:
  Targets targets() const override { return {2, DType::kFloat32}; }

  Tensor Losses(const Network& network, const Batch& batch) const override {
    return BinaryCrossEntropyWithLogits(network.outputs(batch), batch.labels);
  }

  Metrics Evaluate(const World& world, const Network& network,
                   const Parts<Dataset>& data) const override {
    return EvaluateScores(world, network, data, [](MetricSums& sums, const auto&... vectors) {
      sums.AddBinary(vectors...);
    });
  }

  std::vector<Prediction> Predictions(const World& world, const Network& network,
                                      const Dataset& data, const Names& classes) const override {
    std::vector<Prediction> predictions;
    for (const double logit :
         Predict(world, network.module, data, network.outputs).ToVector<float>())
      predictions.push_back({classes[logit > 0 ? 1 : 0], 1 / (1 + std::exp(-logit))});
    return predictions;
  }

  std::vector<Prediction> TopClasses(const World& world, const Network& network,
                                     const Dataset& data, const Names& classes,
                                     int64_t count) const override {
    std::vector<Prediction> top;
    for (const double logit :
         Predict(world, network.module, data, network.outputs).ToVector<float>()) {
      top.push_back({classes[logit > 0 ? 1 : 0], 1 / (1 + std::exp(-std::abs(logit)))});
      if (count > 1)
        top.push_back({classes[logit > 0 ? 0 : 1], 1 / (1 + std::exp(std::abs(logit)))});
    }
    return top;
  }
};

class Regression final : public Head {
 public:
  Targets targets() const override { return {0, DType::kFloat32}; }

  Tensor Losses(const Network& network, const Batch& batch) const override {
    return SquaredError(network.outputs(batch), batch.labels);
  }

  Metrics Evaluate(const World& world, const Network& network,
                   const Parts<Dataset>& data) const override {
    return EvaluateScores(world, network, data, [&](MetricSums& sums, const auto&... vectors) {
      sums.AddRegression(vectors..., network.units.scale);
    });
  }

  std::vector<Prediction> Predictions(const World& world, const Network& network,
                                      const Dataset& data,
                                      const Names& /*classes*/) const override {
    std::vector<Prediction> predictions;
    for (const double value :
         Predict(world, network.module, data, network.outputs).ToVector<float>())
      predictions.push_back({.value = network.units.offset + network.units.scale * value});
    return predictions;
  }
};

class Classes : public Head {
 public:
  Targets targets() const final { return {kMostLabels, DType::kInt32}; }

  Tensor Losses(const Network& network, const Batch& batch) const final {
    if (network.losses) return network.losses(batch);
    return CrossEntropy(network.outputs(batch), batch.labels);
  }

  Metrics Evaluate(const World& world, const Network& network,
                   const Parts<Dataset>& data) const override {
    MetricSums sums;
    data([&](const Dataset& part) {
      if (network.score) return sums.AddScored(world, network.module, part, network.score);
      sums.AddClasses(world, network.module, part, network.outputs);
    });
    return std::move(sums).Finish();
  }

  std::vector<Prediction> Predictions(const World& world, const Network& network,
                                      const Dataset& data, const Names& classes) const override {
    return TopClasses(world, network, data, classes, 1);
  }

  std::vector<Prediction> TopClasses(const World& world, const Network& network,
                                     const Dataset& data, const Names& classes,
                                     int64_t count) const override {
    const Tensor choices = Predict(world, network.module, data, [&](const Batch& batch) {
      const Tensor logits = network.outputs(batch);
      const Tensor best = TopK(logits, count, 1).indices;
      return Stack(
          {Cast(best, DType::kFloat64), Cast(Gather(Softmax(logits), 1, best), DType::kFloat64)},
          2);
    });
    std::vector<Prediction> top(data.size() * count);
    const double* const choice = choices.data<double>();
    for (size_t i = 0; i < top.size(); ++i)
      top[i] = {classes[static_cast<size_t>(choice[2 * i])], choice[2 * i + 1]};
    return top;
  }
};

class ClassesWithAuc final : public Classes {
 public:
  Metrics Evaluate(const World& world, const Network& network,
                   const Parts<Dataset>& data) const override {
    MetricSums sums;
    const bool has_two_classes = network.output_bias.elements() == 2;
    data([&](const Dataset& part) {
      sums.AddClasses(world, network.module, part, network.outputs, {},
                      /*with_auc=*/has_two_classes);
    });
    return std::move(sums).Finish();
  }
};

class NextToken final : public Classes {
 public:
  bool labels_each_sample() const override { return false; }

  Metrics Evaluate(const World& world, const Network& network,
                   const Parts<Dataset>& data) const override {
    Metrics metrics = Classes::Evaluate(world, network, data);
    metrics.values["perplexity"] = std::exp(metrics.values.at("loss"));
    return metrics;
  }

  std::vector<Prediction> TopClasses(const World& world, const Network& network,
                                     const Dataset& data, const Names& classes,
                                     int64_t count) const override {
    return Classes::TopClasses(world, {.outputs = network.next_logits, .module = network.module},
                               data, classes, count);
  }
};

}  // namespace

std::shared_ptr<const Head> BinaryHead() { return std::make_shared<Binary>(); }
std::shared_ptr<const Head> RegressionHead() { return std::make_shared<Regression>(); }
std::shared_ptr<const Head> ClassesHead() { return std::make_shared<Classes>(); }
std::shared_ptr<const Head> ClassesWithAucHead() { return std::make_shared<ClassesWithAuc>(); }
std::shared_ptr<const Head> NextTokenHead() { return std::make_shared<NextToken>(); }

}  // namespace lockstep
