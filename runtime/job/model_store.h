// Writes and reads model.json, and loads a saved model.

#ifndef LOCKSTEP_RUNTIME_JOB_MODEL_STORE_H_
#define LOCKSTEP_RUNTIME_JOB_MODEL_STORE_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/job/built_in_model.h"
#include "runtime/train/train.h"

namespace lockstep {

// The contents of model.json.
std::string DescribeModel(const BuiltInModel& model);

// The folder that holds model.json, given that folder or the run's folder above it.
std::filesystem::path ModelFolder(const std::filesystem::path& folder);

// Reads a model.json as keys of [model]. An object in a list gives keys like "model.schema.0.name".
Settings ReadDescription(const std::filesystem::path& path);

// The model.json of the weights that a job's train.init_from names, if ReadJob found one.
std::optional<Settings> DescriptionOfWarmStart(const Settings& job);

// Sets the version of the featurizer's readers: that of the checkpoint which a job that trains with
// `options` will resume, or else the newest. All ranks call it.
void FollowEarlierRelease(const World& world, const TrainOptions& options, Featurizer& featurizer);

// Loads the model in a run's or a model's folder. `assignments`, each of the form "data.key=value",
// change how it reads files. All ranks call it.
BuiltInModel LoadModel(const World& world, const std::filesystem::path& folder,
                       const std::vector<std::string>& assignments = {},
                       TableLayout tables = TableLayout::kReplicated);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_MODEL_STORE_H_
