#include "runtime/job/resnet.h"

#include <optional>

#include "nlohmann/json.hpp"
#include "ops/loss/loss.h"
#include "runtime/data/synthetic_images.h"
#include "runtime/ingest/idx/idx_source.h"
#include "runtime/job/model_store.h"
#include "runtime/models/residual_network.h"

namespace lockstep {
namespace {

Shape ReadImageShape(Settings& settings, const std::string& key,
                     const std::vector<int64_t>& otherwise) {
  const std::vector<int64_t> sizes = settings.Integers(key, 1, 1 << 20).value_or(otherwise);
  if (sizes.size() != 3 || sizes[0] * sizes[1] * sizes[2] > kLargestImageBytes)
    throw settings.Problem(key,
                           "must be [height, width, channels], with at most 2^24 values in all");
  return Shape(sizes);
}

class ResNet final : public BuiltInModel {
 public:
  ResNet(Settings& settings, bool trained)
      : BuiltInModel(settings, /*reads_tables=*/false),
        depth_(settings.Integer("model.depth", 8, 1202).value_or(20)),
        width_(settings.Integer("model.width", 1, 1 << 14)
                   .value_or(ResNetPlan::DefaultWidth(depth_))) {
    if (!ResNetPlan::IsDepth(depth_))
      throw settings.Problem("model.depth",
                             "must be 18, 34, 50, 101 or 152, or 6n + 2 as 8 and 20 are");
    if (!data_.encoding.empty())
      throw settings.Problem("data.encoding", "is for text, and not for images");
    const bool is_synthetic = settings.Choice("data.format", {"idx", "synthetic"}) == 1;
    if (trained) {
      image_ = ReadImageShape(settings, "model.image", {});
      labels_ = settings.Words("model.labels").value_or(Names());
      if (labels_.size() < 2)
        throw settings.Problem("model.labels", "must list at least two labels");
    } else if (is_synthetic) {
      image_ = ReadImageShape(settings, "data.image", {32, 32, 3});
      const int64_t classes = settings.Integer("data.classes", 2, kMostLabels).value_or(10);
      for (int64_t label = 0; label < classes; ++label) labels_.push_back(absl::StrCat(label));
      synthetic_ = SyntheticImages(
          settings.Integer("data.samples", 1, int64_t{1} << 32).value_or(50'000), image_, classes);
    } else if (std::optional<Settings> warm_start = DescriptionOfWarmStart(settings)) {
      labels_ = warm_start->Words("model.labels").value_or(Names());
    }
  }

  std::shared_ptr<const Dataset> SyntheticData() const override { return synthetic_; }

  RowFormat TrainingFormat(const Source& source) override {
    image_ = ImageShapeOf(source);
    return Format(/*with_labels=*/true);
  }

  DataSplit Fit(const Source& source, const std::shared_ptr<const Rows>& rows,
                double valid_fraction, RandomKey key) override {
    const RowLabels labels{DType::kInt32,
                           FitLabels(source, rows->summary(), LabelKind::kClass, labels_)};
    return HoldOut(ImageDataset(rows, image_, labels), valid_fraction, key);
  }

  RowFormat Format(bool with_labels) const override {
    return IdxFormat(image_, {with_labels ? LabelKind::kClass : LabelKind::kIgnored, labels_});
  }

  std::shared_ptr<const Dataset> Samples(const std::shared_ptr<const Rows>& rows,
                                         bool with_labels) const override {
    const RowLabels labels{DType::kInt32, Numbering{std::ssize(labels_)}};
    return ImageDataset(rows, image_, with_labels ? std::optional(labels) : std::nullopt);
  }

  Tensor AsInputs(const Tensor& samples) const override {
    if (samples.dtype() != DType::kFloat32 || samples.rank() != 4 ||
        samples.shape().Without(0) != image_)
      throw BadInput("Predict: ", samples.Describe(), " is not float32 images of ", image_);
    return samples;
  }

  double ParameterCount() const override { return Plan().ParameterCount(std::ssize(labels_)); }

  void Build(const Module& module) override {
    logits_ = ResidualNetwork(module, Plan(), std::ssize(labels_));
  }

  OptimizerKind default_optimizer() const override { return OptimizerKind::kAdam; }

  Tensor Losses(const Batch& batch) const override {
    return CrossEntropy(logits_(batch), batch.labels);
  }

  Metrics Evaluate(const World& world, const Parts<Dataset>& data) const override {
    return EvaluateClasses(world, data, logits_);
  }

  std::vector<Prediction> Predictions(const World& world, const Dataset& data) const override {
    return PredictClasses(world, data, logits_, labels_);
  }

  void Describe(nlohmann::ordered_json& description) const override {
    description.update(
        {{"kind", "resnet"}, {"depth", depth_}, {"width", width_}, {"image", image_.sizes()}});
    description["labels"] = DescribeLabels(labels_);
    description["vocabulary"] = nlohmann::ordered_json::array();
  }

 private:
  ResNetPlan Plan() const { return {depth_, width_, image_[2]}; }

  const int64_t depth_;
  const int64_t width_;
  Shape image_ = {1, 1, 1};
  Names labels_;
  std::shared_ptr<const Dataset> synthetic_;
  LogitFunction logits_;
};

}  // namespace

std::unique_ptr<BuiltInModel> MakeResNet(Settings& settings, bool trained) {
  return std::make_unique<ResNet>(settings, trained);
}

}  // namespace lockstep
