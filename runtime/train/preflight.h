#ifndef LOCKSTEP_RUNTIME_TRAIN_PREFLIGHT_H_
#define LOCKSTEP_RUNTIME_TRAIN_PREFLIGHT_H_

#include <cstdint>
#include <vector>

#include "runtime/checkpoint/run_fingerprint.h"
#include "runtime/train/options.h"
#include "runtime/world/world.h"

namespace lockstep {

// What follows from a run's model, data and options.
struct RunPlan {
  // The parameters that are not frozen.
  std::vector<Parameter> trained;
  // The optimizer of each Parameter::group.
  std::vector<OptimizerOptions> groups;
  // TrainOptions::exchange, with `shard_optimizer` decided.
  ExchangeOptions exchange;
  // The samples of all ranks in an epoch, a batch and a step.
  int64_t epoch_size = 0;
  int64_t batch_size = 0;
  int64_t step_size = 0;
  int64_t total_steps = 0;
  // What must stay the same for the run to resume.
  RunFingerprint fingerprint;
};

// The optimizer of each Parameter::group.
std::vector<OptimizerOptions> OptimizersOf(const TrainOptions& options);
// The model's parameters, with the groups and frozen ones that `options` give.
std::vector<Parameter> ParametersToTrain(const Module& model, const TrainOptions& options);
// Whether this many ranks share out the dense parameters' optimizer state.
bool ShardsOptimizer(const std::vector<Parameter>& parameters, const TrainOptions& options,
                     int ranks);

// Throws unless `logical_ranks` is off, or can keep its promise on this many ranks.
void RequireSameBitsPossible(const TrainOptions& options, int ranks);

// Throws on all ranks unless the options are sound, and all ranks have the same model, data and
// options.
RunPlan PlanRun(const World& world, const Module& model, const Dataset& data,
                const TrainOptions& options, const std::vector<NamedTensor>& extra_state);

// The settings that a run's report shows, with the defaults that apply.
std::map<std::string, std::string> SettingsToShow(const RunPlan& plan, const TrainOptions& options,
                                                  bool keeps_best);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_PREFLIGHT_H_
