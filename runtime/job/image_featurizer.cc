#include "runtime/job/image_featurizer.h"

#include <optional>

#include "nlohmann/json.hpp"
#include "runtime/data/synthetic_images.h"
#include "runtime/ingest/idx/idx_source.h"
#include "runtime/job/model_store.h"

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

}  // namespace

ImageFeaturizer::ImageFeaturizer(Settings& settings, bool trained)
    : Featurizer(settings, /*reads_tabular=*/false) {
  if (!data_.encoding.empty())
    throw settings.Problem("data.encoding", "is for text, and not for images");
  const bool is_synthetic = settings.Choice("data.format", {"idx", "synthetic"}) == 1;
  if (trained) {
    image_ = ReadImageShape(settings, "model.image", {});
    labels_ = settings.Words("model.labels").value_or(Names());
    if (labels_.size() < 2) throw settings.Problem("model.labels", "must list at least two labels");
  } else if (is_synthetic) {
    image_ = ReadImageShape(settings, "data.image", {32, 32, 3});
    const int64_t classes = settings.Integer("data.classes", 2, kMostLabels).value_or(10);
    for (int64_t label = 0; label < classes; ++label) labels_.push_back(absl::StrCat(label));
    synthetic_data_ = SyntheticImages(
        settings.Integer("data.samples", 1, int64_t{1} << 32).value_or(50'000), image_, classes);
  } else if (std::optional<Settings> warm_start = DescriptionOfWarmStart(settings)) {
    labels_ = warm_start->Words("model.labels").value_or(Names());
  }
}

RowFormat ImageFeaturizer::TrainingFormat(const DataFiles& files) {
  image_ = ImageShapeOf(files);
  return IdxFormat(image_, RuleForLabels(LabelKind::kClass, /*advises_init_skip=*/true));
}

DataSplit ImageFeaturizer::Fit(const DataFiles& files, const std::shared_ptr<const Rows>& rows,
                               double valid_fraction, RandomKey key) {
  const RowLabels labels{DType::kInt32,
                         FitLabels(files, rows->summary(), LabelKind::kClass, labels_)};
  return HoldOut(ImageDataset(rows, image_, labels), valid_fraction, key);
}

RowFormat ImageFeaturizer::Format(bool with_labels) const {
  return IdxFormat(image_, {with_labels ? LabelKind::kClass : LabelKind::kIgnored, labels_});
}

std::shared_ptr<const Dataset> ImageFeaturizer::Samples(const std::shared_ptr<const Rows>& rows,
                                                        bool with_labels) const {
  const RowLabels labels{DType::kInt32, Numbering{std::ssize(labels_)}};
  return ImageDataset(rows, image_, with_labels ? std::optional(labels) : std::nullopt);
}

Tensor ImageFeaturizer::AsInputs(const Tensor& samples) const {
  if (samples.dtype() != DType::kFloat32 || samples.rank() != 4 ||
      samples.shape().Without(0) != image_)
    throw BadInput("Predict: ", samples.Describe(), " is not float32 images of ", image_);
  return samples;
}

void ImageFeaturizer::Describe(nlohmann::ordered_json& description) const {
  description["image"] = image_.sizes();
  DescribeLabels(description);
}

}  // namespace lockstep
