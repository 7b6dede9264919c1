// Makes models from job files and from saved folders.

#ifndef LOCKSTEP_RUNTIME_JOB_MODEL_STORE_H_
#define LOCKSTEP_RUNTIME_JOB_MODEL_STORE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "runtime/job/built_in_model.h"
#include "runtime/train/train.h"

namespace lockstep {

// From a job's [model] table, or if `trained` from a description.
std::unique_ptr<BuiltInModel> MakeModel(Settings& settings, bool trained = false);

// The contents of model.json.
std::string DescribeModel(const BuiltInModel& model);

// The folder with model.json, given that or the run's folder above it.
std::filesystem::path ModelFolder(const std::filesystem::path& folder);

// A model.json, as keys of [model]. Those of an object in a list are like "model.recipe.0.name".
Settings ReadDescription(const std::filesystem::path& path);

// The one beside the weights that a job's train.init_from names, if there is one.
std::optional<Settings> DescriptionOfWarmStart(Settings& job);

// The reader version for a job that trains with `options`: that of the checkpoint which it will
// resume, or else the newest. All ranks call it.
int ReaderVersionOfRun(const World& world, const TrainOptions& options);

// Throws unless `copies` of the weights for each rank of this host fit in its memory.
void RequireRoomFor(const BuiltInModel& model, const World& world, int copies);

// With that check first.
Module BuildModel(BuiltInModel& model, const World& world, uint64_t seed, int copies);

// `description` is the folder's, with any keys of [data] that the user has set.
std::unique_ptr<BuiltInModel> LoadModel(const World& world, const std::filesystem::path& folder,
                                        Settings description);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_MODEL_STORE_H_
