#ifndef LOCKSTEP_RUNTIME_JOB_TRAINED_MODEL_H_
#define LOCKSTEP_RUNTIME_JOB_TRAINED_MODEL_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ops/tensor/tensor.h"
#include "runtime/train/evaluate.h"
#include "runtime/world/world.h"

namespace lockstep::internal {
struct LoadedModel;
}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// All three are empty for a row that data.skip_bad_rows left out.
struct Prediction {
  // A classifier's. The probability is that of the larger label for `fm`, and else of this one.
  std::string label;
  std::optional<double> probability;
  // A regression's.
  std::optional<double> value;
};

struct GenerateOptions {
  std::string prompt;
  // In tokens.
  int64_t length = 200;
  // Divides the logits. 0 always takes the likeliest token.
  double temperature = 1;
  uint64_t seed = 1;
};

// A built-in model that `lockstep train` has saved. Copies share it, one thread at a time.
class TrainedModel {
 public:
  // For this process alone, on a GPU if it has one. `folder` is a run's, or the `model` in it.
  explicit TrainedModel(const std::filesystem::path& folder);
  // All ranks then make the same calls, share the work, and get all results. `world` outlives it.
  TrainedModel(const World& world, const std::filesystem::path& folder);

  // These read a file as `lockstep predict` and `lockstep eval` do.
  std::vector<Prediction> Predict(const std::filesystem::path& file) const;
  Metrics Evaluate(const std::filesystem::path& file) const;

  // For float32 samples in memory: dense or CSR [rows, features] if the model was trained on
  // LibSVM, or [images, height, width, channels] with values from 0 to 1.
  std::vector<Prediction> Predict(const Tensor& inputs) const;

  // A language model's prompt and its continuation.
  std::string Generate(const GenerateOptions& options) const;

 private:
  std::shared_ptr<const internal::LoadedModel> loaded_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_TRAINED_MODEL_H_
