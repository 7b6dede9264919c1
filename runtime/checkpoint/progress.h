#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_PROGRESS_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_PROGRESS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "comm/sparse/sparse_all_reduce.h"
#include "nlohmann/json_fwd.hpp"
#include "runtime/optim/update_kernels.h"

namespace lockstep {

// What the gradient exchanges of some steps moved.
struct Traffic {
  // The bytes that this rank received.
  int64_t bytes = 0;
  // How many sparse exchanges each algorithm ran.
  std::map<SparseAlgorithm, int64_t> exchanges;

  void Add(const Traffic& other);
};

// Where a run stands between two steps. Batches and random numbers follow from the seed and this
// position, so no generator has a state to save.
struct Progress {
  // The current epoch. It is validated and logged only after the checkpoint of its last step.
  struct Epoch {
    int64_t number = 0;  // From 0.
    int64_t samples = 0;
    double seconds = 0;
    Traffic traffic;
    // StepStats::loss_sum and loss_count as they stood when the epoch began.
    double loss_sum_before = 0;
    double loss_count_before = 0;
  };

  int64_t step = 0;
  Epoch epoch;
  StepStats stats{};
  // What the losses in `stats` are multiplied by for the user.
  double logged_loss_factor = 1;

  // What a program's own loop has told its Trainer.
  struct Choices {
    // For each parameter group, the learning rate that replaces the one in its options.
    std::vector<std::optional<double>> learning_rates;
    double rate_factor = 1;
    bool stopped_early = false;
    // Whether the loop has called SaveModel, so that the last weights must not replace that model.
    bool saved_model = false;
  };
  Choices choices;

  // The best of the epochs that have been validated.
  struct Best {
    int64_t epoch = 0;  // From 1.
    int64_t step = 0;
    // The TrainOptions::best_metric and validation_id by which it is the best.
    std::string metric;
    std::string validation_id;
    // Its validation.
    int64_t samples = 0;
    std::map<std::string, double> values;
    // Whether its weights and optimizer state have been put aside.
    bool is_stored = false;
  };
  std::optional<Best> best;
  // A run of the first release goes on with that release's defaults.
  bool began_in_first_release = false;

  // The number, from 1, of the epoch that the latest step belongs to.
  int64_t epochs_begun() const { return epoch.number + (epoch.samples > 0 ? 1 : 0); }

  nlohmann::json ToJson() const;
  static Progress FromJson(const nlohmann::json& json);
};

// What a checkpoint says of its run.
struct RunRecord {
  int ranks = 0;
  // The run's fingerprint, which must stay the same for it to resume.
  std::map<std::string, std::string> job;
  Progress progress;
  // For a program's own model, what SketchWeights gave when the run began.
  std::map<std::string, std::string> initial_weights;

  nlohmann::json ToJson() const;
  static RunRecord FromJson(const nlohmann::json& json);
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_PROGRESS_H_
