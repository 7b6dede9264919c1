#ifndef LOCKSTEP_RUNTIME_JOB_JOB_H_
#define LOCKSTEP_RUNTIME_JOB_JOB_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/job/built_in_model.h"
#include "runtime/train/train.h"

namespace lockstep {

// A job file, with every key checked. No data has been read yet.
struct Job {
  Files train_files;
  Files valid_files;
  double valid_fraction = 0;
  // A folder for parsed data, which jobs may share. If it is empty, the job uses one in its output.
  std::filesystem::path cache;
  BuiltInModel model;
  // train.best_metric, whose default depends on the data's labels.
  std::optional<std::string> best_metric;
  TrainOptions training;
  TableLayout tables = TableLayout::kAuto;
  WorldOptions world;
};

// `assignments`, each of the form "table.key=value", override the keys in the file. `fresh` is
// the command's --fresh, which decides where the model of train.init_from is found.
Job ReadJob(const std::filesystem::path& path, const std::vector<std::string>& assignments,
            bool fresh = false);

// The job that `settings` describe, as if they were in a file at `path`. Unlike ReadJob, it does
// not check that this machine has the devices that the job asks for.
Job JobOf(Settings& settings, const std::filesystem::path& path, bool fresh = false);

// train.output, or its default for a job file at `job_path`.
std::filesystem::path ReadOutputFolder(Settings& settings, const std::filesystem::path& job_path);

// The arguments for Train. The world must outlive them.
struct ReadyJob {
  Module module;
  std::shared_ptr<const Dataset> data;
  LossFunction loss;
  TrainOptions options;
};

// Reads the data, fits the job's featurizer to it, and builds the network. All ranks call it, once
// for a job.
ReadyJob PrepareJob(const World& world, const Job& job);

// Calls PrepareJob, and then trains and saves the model. All ranks call it.
TrainResult RunJob(const World& world, const Job& job);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_JOB_H_
