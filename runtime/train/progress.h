#ifndef LOCKSTEP_RUNTIME_TRAIN_PROGRESS_H_
#define LOCKSTEP_RUNTIME_TRAIN_PROGRESS_H_

#include <cstdint>
#include <map>
#include <string>

#include "nlohmann/json_fwd.hpp"
#include "runtime/observe/run_log.h"
#include "runtime/optim/update_kernels.h"

namespace lockstep {

// Where a run stands between two steps. Batches and random numbers follow from the seed and this
// position, so no generator has a state to save.
struct Progress {
  // Of the epoch in hand, which is validated and recorded only after its last step's checkpoint.
  struct Epoch {
    int64_t number = 0;  // From 0.
    int64_t samples = 0;
    double seconds = 0;
    Traffic traffic;
    // The tally's, when the epoch began.
    double loss_sum_before = 0;
    double loss_count_before = 0;
  };

  int64_t step = 0;
  Epoch epoch;
  StepStats stats{};

  nlohmann::json ToJson() const;
  static Progress FromJson(const nlohmann::json& json);
};

// What a checkpoint says of its run.
struct RunRecord {
  int ranks = 0;
  // The settings that must stay the same for it to resume.
  std::map<std::string, std::string> job;
  Progress progress;
  // Of a program's own model: see SketchWeights.
  std::map<std::string, std::string> initial_weights;

  nlohmann::json ToJson() const;
  static RunRecord FromJson(const nlohmann::json& json);
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_PROGRESS_H_
