#ifndef LOCKSTEP_RUNTIME_JOB_IMAGE_FEATURIZER_H_
#define LOCKSTEP_RUNTIME_JOB_IMAGE_FEATURIZER_H_

#include <cstdint>
#include <memory>

#include "runtime/job/featurizer.h"

namespace lockstep {

// Reads IDX files, or makes synthetic images. A sample is a float32 image [height, width, channels]
// with values from 0 to 1, and its label is an int32 class.
class ImageFeaturizer final : public Featurizer {
 public:
  // The lines under [data] that `lockstep init` writes.
  static constexpr const char* kTemplate =
      R"(train = "train-images-idx3-ubyte.gz"  # IDX, with its labels file beside it)";

  ImageFeaturizer(Settings& settings, bool trained);

  RowFormat TrainingFormat(const DataFiles& files) override;
  DataSplit Fit(const DataFiles& files, const std::shared_ptr<const Rows>& rows,
                double valid_fraction, RandomKey key) override;
  RowFormat Format(bool with_labels) const override;
  std::shared_ptr<const Dataset> Samples(const std::shared_ptr<const Rows>& rows,
                                         bool with_labels) const override;
  Tensor AsInputs(const Tensor& samples) const override;
  void Describe(nlohmann::ordered_json& description) const override;

  int64_t channels() const { return image_[2]; }

 private:
  Shape image_ = {1, 1, 1};
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_IMAGE_FEATURIZER_H_
