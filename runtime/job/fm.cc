#include "runtime/job/fm.h"

#include <cmath>
#include <utility>

#include "nlohmann/json.hpp"
#include "ops/loss/loss.h"
#include "ops/shape/shape_ops.h"
#include "runtime/job/feature_model.h"
#include "runtime/models/factorization_machine.h"
#include "runtime/train/metric_sums.h"

namespace lockstep {
namespace {

class Fm final : public FeatureModel {
 public:
  Fm(Settings& settings, bool trained, bool regression)
      : FeatureModel(settings, trained,
                     {.most_classes = regression ? 0 : 2,
                      .label_type = DType::kFloat32,
                      .numbers = ColumnKind::kBucketed,
                      .hashed_features = 1 << 20}),
        regression_(regression),
        factors_(settings.Integer("model.factors", 0, kWidestLayer).value_or(16)),
        hidden_(
            settings.Integers("model.hidden", 1, kWidestLayer).value_or(std::vector<int64_t>())) {
    if (factors_ == 0 && !hidden_.empty()) {
      throw settings.Problem(
          "model.hidden",
          "must be [] when model.factors is 0, because the tower reads the factors");
    }
  }

  double ParameterCount() const override {
    std::vector<int64_t> tower = hidden_;
    if (!tower.empty()) tower.push_back(1);
    return 1 + static_cast<double>(features() * (1 + factors_)) +
           ParametersOfLayers(factors_, tower);
  }

  void Build(const Module& module) override {
    machine_ = std::make_unique<FactorizationMachine>(module, features(), factors_, hidden_);
  }

  OptimizerKind default_optimizer() const override { return OptimizerKind::kAdagrad; }

  Tensor Losses(const Batch& batch) const override {
    const Tensor scores = Scores(batch);
    return regression_ ? SquaredError(scores, batch.labels)
                       : BinaryCrossEntropyWithLogits(scores, batch.labels);
  }

  Metrics Evaluate(const World& world, const Parts<Dataset>& data) const override {
    MetricSums tally;
    data([&](const Dataset& part) {
      const std::vector<Tensor> both =
          Unstack(Transpose(Predict(world, part, [&](const Batch& batch) {
            return Stack({Scores(batch), batch.labels}, 1);
          })));
      regression_ ? tally.AddRegression(both[0], both[1]) : tally.AddBinary(both[0], both[1]);
    });
    return std::move(tally).Finish();
  }

  std::vector<Prediction> Predictions(const World& world, const Dataset& data) const override {
    const Tensor scores = Predict(world, data, [&](const Batch& batch) { return Scores(batch); });
    std::vector<Prediction> predictions;
    for (const double score : scores.ToVector<float>()) {
      predictions.push_back(
          regression_ ? Prediction{.value = score}
                      : Prediction{labels()[score > 0 ? 1 : 0], 1 / (1 + std::exp(-score))});
    }
    return predictions;
  }

  void Describe(nlohmann::ordered_json& description) const override {
    description.update({{"kind", "fm"},
                        {"task", regression_ ? "regression" : "classification"},
                        {"features", features()},
                        {"factors", factors_},
                        {"hidden", hidden_}});
    DescribeData(description);
  }

 private:
  Tensor Scores(const Batch& batch) const { return (*machine_)(batch.inputs); }

  const bool regression_;
  const int64_t factors_;
  const std::vector<int64_t> hidden_;
  std::unique_ptr<FactorizationMachine> machine_;
};

}  // namespace

std::unique_ptr<BuiltInModel> MakeFm(Settings& settings, bool trained) {
  return std::make_unique<Fm>(settings, trained,
                              settings.Choice("model.task", {"classification", "regression"}) == 1);
}

}  // namespace lockstep
