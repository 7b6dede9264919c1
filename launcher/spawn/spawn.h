// Starts a job's ranks. The launcher starts mpirun, which starts a rank monitor for each rank,
// which starts the program. Each process is killed when its parent ends, so none outlives the
// launcher. The job's outcome is read from the monitors' reports, because mpirun may blame a
// surviving rank, or exit 0 after a failure.

#ifndef LOCKSTEP_LAUNCHER_SPAWN_SPAWN_H_
#define LOCKSTEP_LAUNCHER_SPAWN_SPAWN_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "launcher/spawn/hosts.h"

namespace lockstep {

// What the ranks run: `lockstep` training, another `lockstep` command, or any program. The first
// two read no standard input and explain their own failures. kTrainer saves its work when it is
// stopped.
enum class RankProgram : uint8_t { kTrainer, kLockstep, kAny };

// How a restart may change a job's hosts.
struct Elasticity {
  // If it is 0, every restart uses the same hosts.
  int min_ranks = 0;
  int max_ranks = 0;
  // Reads the host file again. Null if there is none.
  std::function<std::vector<Host>()> read_hosts;
};

struct Launch {
  std::vector<std::string> command;
  RankProgram program = RankProgram::kLockstep;
  int ranks = 1;
  // The hosts to run on. If it is empty, all ranks run on this host.
  std::vector<Host> hosts;
  // The names of environment variables to pass to other hosts, beside those that always go.
  std::vector<std::string> variables;
  int max_restarts = 0;
  Elasticity elastic;
  double timeout_seconds = 0;
  // The folder for each rank's log of standard error. If it is empty, no logs are written.
  std::filesystem::path log_folder;
  // A training run's output folder, in which the launcher looks for a stopped job's checkpoint.
  std::filesystem::path run_folder;
  // If not null, the ranks' standard output is appended to this string instead of being written.
  std::string* output = nullptr;
};

// Runs the ranks until they finish, are stopped, or have failed too often. Returns the exit status.
int SpawnRanks(Launch launch);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_SPAWN_H_
