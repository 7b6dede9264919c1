#ifndef LOCKSTEP_RUNTIME_OBSERVE_HISTORY_H_
#define LOCKSTEP_RUNTIME_OBSERVE_HISTORY_H_

#include <filesystem>
#include <map>
#include <string>

#include "runtime/observe/charts.h"

namespace lockstep {

// The curves in a run's metrics.jsonl. Each point's x is its step.
struct History {
  double step = 0;
  Points step_losses;
  Points epoch_losses;
  Points epoch_speeds;
  std::map<std::string, Points> valid;
  // What the program has logged with Trainer::Log.
  std::map<std::string, Points> values;
  // The number of the epoch that ended at a step.
  std::map<double, double> epoch_at;
};

// Throws BadInput if the folder is not a run's. The run may still be going on.
History ReadHistory(const std::filesystem::path& run_folder);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OBSERVE_HISTORY_H_
