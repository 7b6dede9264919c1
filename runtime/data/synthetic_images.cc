#include "runtime/data/synthetic_images.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/data/sampling.h"

namespace lockstep {
namespace {

class Synthetic final : public Dataset {
 public:
  Synthetic(int64_t samples, Shape image, int64_t classes)
      : samples_(samples),
        image_(std::move(image)),
        classes_(classes),
        noise_(RandomUniform(RandomKey(), {image_.elements() + kShifts}, 0, 1).ToVector<float>()) {}

  int64_t size() const override { return samples_; }
  bool IsThreadSafe() const override { return true; }
  std::optional<int64_t> BytesToCopy() const override { return samples_ * image_.elements() * 4; }

  Batch Take(const Tensor& rows) const override {
    const Tensor images = Tensor::Empty(image_.Inserting(0, rows.elements()));
    float* pixel = images.data<float>();
    std::vector<int32_t> labels;
    for (const int64_t row : NumbersOf(rows)) {
      const auto label =
          labels.emplace_back(static_cast<int32_t>(Scramble(row + 1, 32) % classes_));
      const float brightness = static_cast<float>(label + 1) / static_cast<float>(classes_);
      const float* const noise = &noise_[Scramble(~row, 32) % kShifts];
      pixel = std::transform(noise, noise + image_.elements(), pixel,
                             [=](float value) { return value * brightness; });
    }
    return {.inputs = images, .labels = Tensor::FromVector(std::move(labels))};
  }

 private:
  // Images are stretches of one noise, so that making them costs no more than copying.
  static constexpr int64_t kShifts = 1 << 16;

  const int64_t samples_;
  const Shape image_;
  const int64_t classes_;
  const std::vector<float> noise_;
};

}  // namespace

std::shared_ptr<const Dataset> SyntheticImages(int64_t samples, const Shape& image,
                                               int64_t classes) {
  return std::make_shared<Synthetic>(samples, image, classes);
}

}  // namespace lockstep
