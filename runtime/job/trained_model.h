#ifndef LOCKSTEP_RUNTIME_JOB_TRAINED_MODEL_H_
#define LOCKSTEP_RUNTIME_JOB_TRAINED_MODEL_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ops/tensor/tensor.h"
#include "runtime/train/evaluate.h"
#include "runtime/world/world.h"

namespace lockstep::internal {
struct LoadedModel;
}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// A model's answer for one row. All members are empty for a row that data.skip_bad_rows left out.
struct Prediction {
  // The label that a classifier predicts.
  std::string label;
  // The probability of `label`, or for `fm` that of the larger of its two labels.
  std::optional<double> probability;
  // The number that a regression predicts.
  std::optional<double> value;
};

// One cell of a row in memory: missing, a number, an integer, UTF-8 text, or a list of texts. Text
// is parsed as in a CSV file, and a list is its items joined by "|".
using CellValue =
    std::variant<std::monostate, double, int64_t, std::string, std::vector<std::string>>;

// A row of a table in memory, by its columns' names, such as {{"site", "news"}, {"hour", 21}}.
using NamedRow = std::map<std::string, CellValue>;

struct GenerateOptions {
  std::string prompt;
  // The number of tokens to add to the prompt.
  int64_t length = 200;
  // Divides the logits. 0 always takes the likeliest token.
  double temperature = 1;
  uint64_t seed = 1;
};

struct RecommendOptions {
  // The most items for each user.
  int64_t top = 10;
  // Files of pairs that are not to be recommended, such as the training data.
  std::vector<std::filesystem::path> exclude;
};

// A line of `lockstep recommend`.
struct Recommendation {
  // The user's row in the file, and the item's place among that user's. Both count from 1.
  int64_t row = 0;
  int64_t rank = 0;
  std::string item;
  // The cosine of the user's and the item's vectors.
  double score = 0;
};

// A built-in model that `lockstep train` has saved. Copies share its weights. Several threads may
// call it at once, and each gets the bits that it would get alone.
class TrainedModel {
 public:
  // Loads the model for this process alone, on a GPU if it has one. `folder` is a run's folder, or
  // the `model` folder in it.
  explicit TrainedModel(const std::filesystem::path& folder);
  // Loads the model on all ranks, which must then make the same calls in the same order, apart from
  // PredictRow and PredictRows. They share the work, and each gets all results. `world` must
  // outlive the model.
  TrainedModel(const World& world, const std::filesystem::path& folder);

  // Predict and Evaluate read a file as `lockstep predict` and `lockstep eval` do.
  std::vector<Prediction> Predict(const std::filesystem::path& file) const;
  Metrics Evaluate(const std::filesystem::path& file) const;
  // For a two_tower: Evaluate, with the pairs in the files `exclude` left out of the ranking.
  Metrics Evaluate(const std::filesystem::path& file,
                   const std::vector<std::filesystem::path>& exclude) const;

  // Predict rows in memory as `lockstep predict` would a file with those cells, for a model that
  // reads a table. Names match in any letter case. A row that lacks one of the model's columns
  // throws an Error that names it, and other names are passed over. No other rank takes part.
  Prediction PredictRow(const NamedRow& row) const;
  std::vector<Prediction> PredictRows(const std::vector<NamedRow>& rows) const;

  // Predicts float32 samples in memory: dense or CSR [rows, features] if the model was trained on
  // LibSVM, or [images, height, width, channels] with values from 0 to 1.
  std::vector<Prediction> Predict(const Tensor& inputs) const;

  // For a two_tower: the best items for each row of a file of users, as `lockstep recommend` gives.
  std::vector<Recommendation> Recommend(const std::filesystem::path& file,
                                        const RecommendOptions& options = {}) const;

  // Samples from a language model, and returns the prompt with its continuation.
  std::string Generate(const GenerateOptions& options) const;

 private:
  std::shared_ptr<const internal::LoadedModel> loaded_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_TRAINED_MODEL_H_
