// The launcher starts mpirun, which starts a keeper for each rank, which starts the program. Each
// is killed when its parent ends, so none outlives the launcher. A keeper tells the launcher how
// its rank failed, since mpirun would bury the rank's own message under a generic one.

#ifndef LOCKSTEP_LAUNCHER_SPAWN_H_
#define LOCKSTEP_LAUNCHER_SPAWN_H_

#include <cstdint>
#include <string>
#include <vector>

namespace lockstep {

// The hidden subcommand that runs KeepRank.
constexpr const char* kKeeperCommand = "keep-rank";

// Lockstep's own ranks read no input, and explain their failures themselves.
enum class RankProgram : uint8_t { kLockstep, kAny };

// Runs `command` as `ranks` processes on this host, and returns the job's exit status.
int SpawnRanks(int ranks, const std::vector<std::string>& command, RankProgram program);

// Runs one rank of the command that SpawnRanks was given.
int KeepRank();

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_H_
