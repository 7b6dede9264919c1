#include "launcher/spawn/daemon_keeper.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "comm/timing/stopwatch.h"
#include "launcher/spawn/process.h"
#include "ops/engine/error.h"
#include "runtime/train/host.h"

namespace lockstep {
namespace {

constexpr const char* kKeeperVariable = "LOCKSTEP_DAEMON_KEEPER";
// Longer than the launcher takes to give up on a start, and to end a job that has failed.
constexpr double kLingeringSeconds = 5;
constexpr double kSecondsAfterEnd = 7;

int SignalFor(RankNews news) { return SIGRTMIN + static_cast<int>(news); }

}  // namespace

std::string DaemonCommand(const Launch& launch) {
  // Other programs' ranks may finish far apart, or leave output that nobody reads yet.
  const bool ends_together = launch.program == RankProgram::kTrainer;
  return absl::StrCat("'", absl::StrReplaceAll(OwnExecutable(), {{"'", "'\\''"}}), "' ",
                      kDaemonKeeperCommand, " ", launch.timeout_seconds + kLingeringSeconds, " ",
                      ends_together ? kSecondsAfterEnd : INFINITY, " prted");
}

int KeepDaemon(const std::vector<std::string>& arguments) {
  double seconds_left = 0;
  double seconds_after_finish = 0;
  if (arguments.size() < 3 || !absl::SimpleAtod(arguments[0], &seconds_left) ||
      !absl::SimpleAtod(arguments[1], &seconds_after_finish))
    throw BadInput(kDaemonKeeperCommand, " is for the launcher's own use");

  const SignalQueue signals({SIGCHLD, SignalFor(RankNews::kStarted), SignalFor(RankNews::kFinished),
                             SignalFor(RankNews::kFailed)});
  // The daemon detaches itself, and this keeps it a child.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  setenv(kKeeperVariable, absl::StrCat(getpid()).c_str(), 1);
  const pid_t first = StartChild({arguments.begin() + 2, arguments.end()}, [] {});
  int exit_status = 0;
  for (Stopwatch stopwatch;; seconds_left -= stopwatch.LapAwake()) {
    int status = 0;
    const pid_t ended = waitpid(-1, &status, WNOHANG);
    if (ended < 0) return exit_status;
    if (ended == first) exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 1;
    if (seconds_left <= 0) KillChildren();

    const int signal = signals.Next(ended > 0 ? 0 : 250);
    if (signal == SignalFor(RankNews::kStarted)) seconds_left = INFINITY;
    if (signal == SignalFor(RankNews::kFinished))
      seconds_left = std::min(seconds_left, seconds_after_finish);
    if (signal == SignalFor(RankNews::kFailed))
      seconds_left = std::min(seconds_left, kSecondsAfterEnd);
  }
}

void TellDaemonKeeper(RankNews news) {
  if (const int keeper = IntegerFromEnvironment(kKeeperVariable).value_or(0); keeper > 0)
    kill(keeper, SignalFor(news));
}

}  // namespace lockstep
