#include "runtime/models/fm.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "ops/loss/loss.h"
#include "ops/shape/shape_ops.h"
#include "runtime/data/libsvm.h"
#include "runtime/data/line_reader.h"
#include "runtime/models/factorization_machine.h"

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;

// So that the label 1 is written "1", and not "1.0".
Json LabelAsJson(double label) {
  const bool whole = std::abs(label) <= 0x1p53 && std::trunc(label) == label;
  return whole ? Json(static_cast<int64_t>(label)) : Json(label);
}

std::string LabelAsText(double label) { return LabelAsJson(label).dump(); }

class Fm final : public BuiltInModel {
 public:
  Fm(Settings& settings, bool trained)
      : regression_(settings.Choice("model.task", {"classification", "regression"}) == 1),
        features_(settings.Integer("model.features", 1, kLargestLibSvmIndex + 1)),
        factors_(settings.Integer("model.factors", 0, kWidestLayer).value_or(16)),
        hidden_(
            settings.Integers("model.hidden", 1, kWidestLayer).value_or(std::vector<int64_t>())) {
    settings.Choice("data.format", {"libsvm"});
    if (factors_ == 0 && !hidden_.empty()) {
      throw settings.Problem(
          "model.hidden",
          "must be [] when model.factors is 0, because the tower reads the factors");
    }
    if (!trained) return;
    labels_ = settings.Numbers("model.labels").value_or(labels_);
    if (!features_.has_value()) throw settings.Problem("model.features", "is missing");
    if (!regression_ && (labels_.size() != 2 || labels_[0] >= labels_[1]))
      throw settings.Problem("model.labels", "must list two labels, the smaller first");
  }

  DataSplit ReadTrainingData(const Files& files, double valid_fraction, RandomKey key) override {
    LibSvmOptions options{.features = features_};
    if (!regression_) options.encode_label = [this](double label) { return LearnLabel(label); };
    const auto data = std::make_shared<TensorDataset>(ReadLibSvm(files, options));
    features_ = data->inputs().size(1);
    if (regression_) return HoldOut(data, valid_fraction, key);

    if (labels_.size() < 2) {
      throw BadInput(NamesOf(files), ": every row has the label ", LabelAsText(labels_[0]),
                     ", and classification needs two");
    }
    // They were numbered as they came, and the larger must be 1.
    if (labels_[0] > labels_[1]) {
      std::swap(labels_[0], labels_[1]);
      for (float& label : std::span(data->labels().data<float>(), data->size())) label = 1 - label;
    }
    return HoldOut(data, valid_fraction, key);
  }

  std::shared_ptr<const Dataset> ReadData(const World& world, const Files& files,
                                          bool with_labels) const override {
    int64_t skipped = 0;
    LibSvmOptions options{
        .features = features_, .skipped_entries = &skipped, .ignore_labels = !with_labels};
    if (!regression_) options.encode_label = [this](double label) { return KnownLabel(label); };
    const auto data = std::make_shared<TensorDataset>(ReadLibSvm(files, options));
    if (skipped > 0) {
      world.Log(absl::StrCat("warning: ", NamesOf(files), ": skipped ", skipped,
                             skipped == 1 ? " entry" : " entries", " with an index of ", features(),
                             " or more, which the model has no weights for"));
    }
    return data;
  }

  double ParameterCount() const override {
    double count = 1 + static_cast<double>(features() * (1 + factors_));
    int64_t inputs = factors_;
    for (const int64_t outputs : hidden_)
      count += static_cast<double>((std::exchange(inputs, outputs) + 1) * outputs);
    return hidden_.empty() ? count : count + static_cast<double>(inputs + 1);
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

  Metrics Evaluate(const World& world, const Dataset& data) const override {
    const Tensor both = Predict(
        world, data, [&](const Batch& batch) { return Stack({Scores(batch), batch.labels}, 1); });
    const auto column = [&](int index) {
      return Reshape(Slice(both, 1, index, index + 1), {data.size()});
    };
    return regression_ ? RegressionMetrics(column(0), column(1))
                       : BinaryMetrics(column(0), column(1));
  }

  void PrintPredictions(const World& world, const Dataset& data) const override {
    const Tensor scores = Predict(world, data, [&](const Batch& batch) { return Scores(batch); });
    if (world.rank() != 0) return;
    std::vector<std::string> names;
    std::ranges::transform(labels_, std::back_inserter(names), LabelAsText);
    std::string csv = "prediction,probability";
    for (const double score : scores.ToVector<float>()) {
      if (regression_) {
        absl::StrAppendFormat(&csv, "\n%.6g,", score);
      } else {
        absl::StrAppendFormat(&csv, "\n%s,%.6g", names[score > 0 ? 1 : 0],
                              1 / (1 + std::exp(-score)));
      }
    }
    world.Print(csv);
  }

  void Describe(Json& description) const override {
    description.update({{"kind", "fm"},
                        {"task", regression_ ? "regression" : "classification"},
                        {"features", features()},
                        {"factors", factors_},
                        {"hidden", hidden_},
                        {"labels", Json::array()},
                        {"vocabulary", Json::array()}});
    for (const double label : labels_) description["labels"].push_back(LabelAsJson(label));
  }

 private:
  int64_t features() const { return features_.value_or(0); }

  Tensor Scores(const Batch& batch) const { return (*machine_)(batch.inputs); }

  float LearnLabel(double label) {
    if (std::ranges::count(labels_, label) == 0) {
      if (labels_.size() == 2) {
        throw BadInput(
            "a third label, ", LabelAsText(label), ", after ", LabelAsText(labels_[0]), " and ",
            LabelAsText(labels_[1]),
            ". fm tells two labels apart; to predict a number, set model.task = \"regression\"");
      }
      labels_.push_back(label);
    }
    return label == labels_[0] ? 0 : 1;
  }

  float KnownLabel(double label) const {
    if (std::ranges::count(labels_, label) == 0) {
      throw BadInput("the label ", LabelAsText(label), " is neither of the model's, ",
                     LabelAsText(labels_[0]), " and ", LabelAsText(labels_[1]));
    }
    return label == labels_[0] ? 0 : 1;
  }

  const bool regression_;
  std::optional<int64_t> features_;
  const int64_t factors_;
  const std::vector<int64_t> hidden_;
  std::vector<double> labels_;
  std::unique_ptr<FactorizationMachine> machine_;
};

}  // namespace

std::unique_ptr<BuiltInModel> MakeFm(Settings& settings, bool trained) {
  return std::make_unique<Fm>(settings, trained);
}

}  // namespace lockstep
