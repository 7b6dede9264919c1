#ifndef LOCKSTEP_LAUNCHER_SPAWN_RANK_MONITOR_H_
#define LOCKSTEP_LAUNCHER_SPAWN_RANK_MONITOR_H_

#include <csignal>
#include <string>
#include <vector>

namespace lockstep {

// The hidden subcommand that runs MonitorRank.
constexpr const char* kRankMonitorCommand = "monitor-rank";

// The environment variable that names mpirun's temporary folder, which the rank monitors remove if
// the launcher is killed.
constexpr const char* kJobFolderVariable = "LOCKSTEP_JOB_FOLDER";

// The launcher's orders to the rank monitors, sent as signals that mpirun passes on.
constexpr int kStopOrder = SIGUSR1;
constexpr int kKillOrder = SIGUSR2;
constexpr int kClosedOutputOrder = SIGALRM;

// The command line that mpirun must start so that `command` runs under a rank monitor.
std::vector<std::string> RankMonitorCommand(const std::vector<std::string>& command);

// The rank monitor: runs one rank as a child process, and reports its output and its end to the
// launcher. `arguments` are those after kRankMonitorCommand.
int MonitorRank(const std::vector<std::string>& arguments);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_RANK_MONITOR_H_
