// The launcher starts mpirun, which starts a keeper for each rank, which starts the program. Each
// is killed when its parent ends, so none outlives the launcher. What became of a job is known from
// the keepers' reports: mpirun may blame a survivor, or exit 0 after a failure.

#ifndef LOCKSTEP_LAUNCHER_SPAWN_SPAWN_H_
#define LOCKSTEP_LAUNCHER_SPAWN_SPAWN_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "launcher/spawn/hosts.h"

namespace lockstep {

// Lockstep's own ranks read no input, and explain their failures themselves. A trainer loses
// nothing when it is stopped.
enum class RankProgram : uint8_t { kTrainer, kLockstep, kAny };

struct Launch {
  std::vector<std::string> command;
  RankProgram program = RankProgram::kLockstep;
  int ranks = 1;
  // Empty for this host alone.
  std::vector<Host> hosts;
  // To pass on to other hosts, beside the usual ones.
  std::vector<std::string> variables;
  int max_restarts = 0;
  double timeout_seconds = 0;
  // If not empty, it gets each rank's standard error.
  std::filesystem::path log_folder;
  // A trainer's output folder, in which a stopped job's checkpoint is looked for.
  std::filesystem::path run_folder;
  // If not null, it gets their standard output, and ours does not.
  std::string* output = nullptr;
};

// Runs the ranks until they finish, are stopped, or have failed too often. Returns the exit status.
int SpawnRanks(const Launch& launch);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_SPAWN_H_
