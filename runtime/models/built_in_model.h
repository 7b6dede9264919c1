#ifndef LOCKSTEP_RUNTIME_MODELS_BUILT_IN_MODEL_H_
#define LOCKSTEP_RUNTIME_MODELS_BUILT_IN_MODEL_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nlohmann/json_fwd.hpp"
#include "runtime/data/sampling.h"
#include "runtime/models/settings.h"
#include "runtime/nn/module.h"
#include "runtime/optim/options.h"
#include "runtime/train/evaluate.h"
#include "runtime/train/world.h"

namespace lockstep {

using Files = std::vector<std::filesystem::path>;

constexpr int64_t kWidestLayer = 1 << 20;

struct GenerateOptions {
  std::string prompt;
  // In tokens.
  int64_t length = 200;
  // Divides the logits. 0 always takes the likeliest token.
  double temperature = 1;
  uint64_t seed = 1;
};

// A model that a job file can name: how it reads files, what it computes, and what it reports.
class BuiltInModel {
 public:
  virtual ~BuiltInModel() = default;

  // Also settles what the settings left to the data, such as the labels and the table sizes.
  // `valid_fraction`, which may be 0, is held out; `key` chooses the rows where there is a choice.
  virtual DataSplit ReadTrainingData(const Files& files, double valid_fraction, RandomKey key) = 0;
  // For a model that has read its training data, or was loaded.
  virtual std::shared_ptr<const Dataset> ReadData(const World& world, const Files& files,
                                                  bool with_labels) const = 0;

  // Known before Build, so that a model too large for the machine is refused before it allocates.
  virtual double ParameterCount() const = 0;
  virtual void Build(const Module& module) = 0;

  virtual OptimizerKind default_optimizer() const = 0;
  virtual Tensor Losses(const Batch& batch) const = 0;
  virtual Metrics Evaluate(const World& world, const Dataset& data) const = 0;
  // As CSV, on standard output.
  virtual void PrintPredictions(const World& world, const Dataset& data) const = 0;
  // The prompt and its continuation.
  virtual std::string Generate(const GenerateOptions& /*options*/) const {
    throw BadInput("generate needs a language model, trained with model.kind = \"lstm_lm\"");
  }

  // Adds what makes this model again when it is read back as the keys of [model].
  virtual void Describe(nlohmann::ordered_json& description) const = 0;
};

// From a job's [model] table.
std::unique_ptr<BuiltInModel> MakeModel(Settings& settings);

// The model.json beside the weights that a job's train.init_from names, if there is one.
std::optional<Settings> DescriptionOfWarmStart(Settings& job);

// The contents of model.json.
std::string DescribeModel(const BuiltInModel& model);

// Builds the model, if `copies` of its weights for each rank of this host fit in its memory.
Module BuildModel(BuiltInModel& model, const World& world, uint64_t seed, int copies);

// From the folder that training wrote, or its `model` subfolder.
std::unique_ptr<BuiltInModel> LoadModel(const World& world, std::filesystem::path folder);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_BUILT_IN_MODEL_H_
