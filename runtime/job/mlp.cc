#include "runtime/job/mlp.h"

#include <cmath>
#include <utility>

#include "nlohmann/json.hpp"
#include "ops/elementwise/elementwise.h"
#include "ops/linalg/matmul.h"
#include "ops/loss/loss.h"
#include "runtime/job/feature_model.h"
#include "runtime/nn/layers.h"

namespace lockstep {
namespace {

class MlpClassifier final : public FeatureModel {
 public:
  MlpClassifier(Settings& settings, bool trained)
      : FeatureModel(settings, trained,
                     {.most_classes = kMostLabels,
                      .label_type = DType::kInt32,
                      .numbers = ColumnKind::kScaled,
                      .hashed_features = 1 << 16}),
        hidden_(settings.Integers("model.hidden", 1, kWidestLayer)
                    .value_or(std::vector<int64_t>{128})) {}

  double ParameterCount() const override { return ParametersOfLayers(features(), Widths()); }

  void Build(const Module& module) override {
    const std::vector<int64_t> widths = Widths();
    const double bound = 1 / std::sqrt(features());
    input_ = module.Uniform("input.weight", {features(), widths[0]}, bound, Storage::kRowSparse);
    bias_ = module.Uniform("bias", {widths[0]}, bound);
    if (!hidden_.empty()) layers_.emplace(module.Child("layers"), widths);
  }

  OptimizerKind default_optimizer() const override { return OptimizerKind::kAdam; }

  Tensor Losses(const Batch& batch) const override {
    return CrossEntropy(Logits(batch), batch.labels);
  }

  Metrics Evaluate(const World& world, const Parts<Dataset>& data) const override {
    return EvaluateClasses(world, data, [&](const Batch& batch) { return Logits(batch); });
  }

  std::vector<Prediction> Predictions(const World& world, const Dataset& data) const override {
    return PredictClasses(world, data, [&](const Batch& batch) { return Logits(batch); }, labels());
  }

  void Describe(nlohmann::ordered_json& description) const override {
    description.update({{"kind", "mlp"}, {"features", features()}, {"hidden", hidden_}});
    DescribeData(description);
  }

 private:
  std::vector<int64_t> Widths() const {
    std::vector<int64_t> widths = hidden_;
    widths.push_back(std::ssize(labels()));
    return widths;
  }

  Tensor Logits(const Batch& batch) const {
    const Tensor first = MatMul(batch.inputs, input_) + bias_;
    return layers_.has_value() ? (*layers_)(Relu(first)) : first;
  }

  const std::vector<int64_t> hidden_;
  Tensor input_;
  Tensor bias_;
  std::optional<Mlp> layers_;
};

}  // namespace

std::unique_ptr<BuiltInModel> MakeMlp(Settings& settings, bool trained) {
  return std::make_unique<MlpClassifier>(settings, trained);
}

}  // namespace lockstep
