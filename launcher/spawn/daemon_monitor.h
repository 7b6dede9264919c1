// On a remote host, mpirun's daemon would stay for ever behind a dead link. So it runs under a
// daemon monitor, which ends it if no rank starts in time or if it outlives the job. Slurm does
// that itself, so under Slurm the daemon is only shielded from the signals that stop a job.

#ifndef LOCKSTEP_LAUNCHER_SPAWN_DAEMON_MONITOR_H_
#define LOCKSTEP_LAUNCHER_SPAWN_DAEMON_MONITOR_H_

#include <cstdint>
#include <string>
#include <vector>

#include "launcher/spawn/spawn.h"

namespace lockstep {

// The hidden subcommands that run MonitorDaemon and ShieldDaemon.
constexpr const char* kDaemonMonitorCommand = "monitor-daemon";
constexpr const char* kDaemonShieldCommand = "shield-daemon";

// Sets the variable that makes Open MPI 5's mpirun start its daemons through MonitorDaemon or,
// under Slurm, ShieldDaemon.
void ChooseDaemonCommand(const Launch& launch);

// Runs mpirun's daemon under a monitor, given the arguments after kDaemonMonitorCommand. It returns
// once a rank has started and goes on in the background, because mpirun would end the job if a
// signal ended the ssh that waits for this call.
int MonitorDaemon(const std::vector<std::string>& arguments);

// Replaces this process with `command`, first blocking the signals on which mpirun's daemon would
// kill its ranks.
[[noreturn]] void ShieldDaemon(const std::vector<std::string>& command);

enum class RankNews : uint8_t { kStarted, kFinished, kFailed };

// Lets a rank monitor tell its host's daemon monitor that a rank has started or ended. It does
// nothing on a host that has no daemon monitor.
void TellDaemonMonitor(RankNews news);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_DAEMON_MONITOR_H_
