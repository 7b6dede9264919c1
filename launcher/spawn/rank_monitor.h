#ifndef LOCKSTEP_LAUNCHER_SPAWN_RANK_MONITOR_H_
#define LOCKSTEP_LAUNCHER_SPAWN_RANK_MONITOR_H_

#include <csignal>
#include <string>
#include <vector>

namespace lockstep {

// The hidden subcommand that runs MonitorRank.
constexpr const char* kRankMonitorCommand = "keep-rank";

// Names mpirun's temporary folder, which keepers remove if the launcher is killed.
constexpr const char* kJobFolderVariable = "LOCKSTEP_JOB_FOLDER";

// The launcher's orders to keepers, as signals that mpirun passes on.
constexpr int kStopOrder = SIGUSR1;
constexpr int kKillOrder = SIGUSR2;
constexpr int kClosedOutputOrder = SIGALRM;

// What mpirun must start so that `command` runs under a keeper.
std::vector<std::string> RankMonitorCommand(const std::vector<std::string>& command);

// Given what follows kRankMonitorCommand, runs one rank and reports on it to the launcher.
int MonitorRank(const std::vector<std::string>& arguments);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_RANK_MONITOR_H_
