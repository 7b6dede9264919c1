// On another host, mpirun's daemon would stay for good behind a dead link. So it runs under a
// keeper of its own, which ends it if no rank starts in time, or if it outstays the job.

#ifndef LOCKSTEP_LAUNCHER_SPAWN_DAEMON_KEEPER_H_
#define LOCKSTEP_LAUNCHER_SPAWN_DAEMON_KEEPER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "launcher/spawn/spawn.h"

namespace lockstep {

// The hidden subcommand that runs KeepDaemon.
constexpr const char* kDaemonKeeperCommand = "keep-daemon";

// The shell command with which mpirun must start its daemons.
std::string DaemonCommand(const Launch& launch);

// Given what follows kDaemonKeeperCommand.
int KeepDaemon(const std::vector<std::string>& arguments);

enum class RankNews : uint8_t { kStarted, kFinished, kFailed };

// From a rank's keeper. It does nothing on a host whose daemon has none.
void TellDaemonKeeper(RankNews news);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_DAEMON_KEEPER_H_
