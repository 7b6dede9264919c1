// On another host, mpirun's daemon would stay for good behind a dead link. So it runs under a
// keeper of its own, which ends it if no rank starts in time, or if it outstays the job. Under
// Slurm, which does that itself, the daemon is only shielded from the signals that stop a job.

#ifndef LOCKSTEP_LAUNCHER_SPAWN_DAEMON_MONITOR_H_
#define LOCKSTEP_LAUNCHER_SPAWN_DAEMON_MONITOR_H_

#include <cstdint>
#include <string>
#include <vector>

#include "launcher/spawn/spawn.h"

namespace lockstep {

// The hidden subcommands that run MonitorDaemon and ShieldDaemon.
constexpr const char* kDaemonMonitorCommand = "keep-daemon";
constexpr const char* kDaemonShieldCommand = "shield-daemon";

// Sets the variables that make Open MPI 5's mpirun start its daemons through one of those.
void ChooseDaemonCommand(const Launch& launch);

// Given what follows kDaemonMonitorCommand. It returns once a rank has started, and goes on in the
// background: mpirun would end the job if a signal ended the ssh that waits for this call.
int MonitorDaemon(const std::vector<std::string>& arguments);

// Becomes `command`, with the signals blocked on which a daemon kills its ranks.
[[noreturn]] void ShieldDaemon(const std::vector<std::string>& command);

enum class RankNews : uint8_t { kStarted, kFinished, kFailed };

// From a rank's keeper. It does nothing on a host whose daemon has none.
void TellDaemonMonitor(RankNews news);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_DAEMON_MONITOR_H_
