#ifndef LOCKSTEP_RUNTIME_JOB_JOB_H_
#define LOCKSTEP_RUNTIME_JOB_JOB_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/job/built_in_model.h"
#include "runtime/train/train.h"

namespace lockstep {

// A job file, with every key checked. No data has been read yet.
struct Job {
  Files train_files;
  Files valid_files;
  double valid_fraction = 0;
  // A folder that jobs may share. If empty, the job has its own.
  std::filesystem::path cache;
  std::unique_ptr<BuiltInModel> model;
  TrainOptions training;
  WorldOptions world;
};

Job ReadJob(const std::filesystem::path& path, const std::vector<std::string>& assignments);

// The arguments for Train. They refer to the job and the world.
struct ReadyJob {
  Module module;
  std::shared_ptr<const Dataset> data;
  LossFunction loss;
  TrainOptions options;
};

// Reads the data and builds the model. All ranks call it.
ReadyJob PrepareJob(const World& world, const Job& job);

// The same, and then it trains and saves.
TrainResult RunJob(const World& world, const Job& job);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_JOB_H_
