#include "launcher/spawn/daemon_monitor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "launcher/spawn/process.h"
#include "ops/base/error.h"
#include "ops/base/stopwatch.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

constexpr const char* kMonitorVariable = "LOCKSTEP_DAEMON_MONITOR";
// Both waits are longer than the launcher takes to give up on a start, or to end a failed job.
constexpr double kLingeringSeconds = 5;
constexpr double kSecondsAfterEnd = 7;

int SignalFor(RankNews news) { return SIGRTMIN + static_cast<int>(news); }

int ExitCodeOf(int wait_status) { return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 1; }

// mpirun splits the command at spaces. It gives the words to srun as they are, and to ssh's shell.
std::string DaemonCommand(const Launch& launch) {
  if (std::getenv("SLURM_JOBID") != nullptr) {
    const bool has_space = absl::StrContains(OwnExecutable(), ' ');
    if (has_space) setenv("LOCKSTEP_PROGRAM", OwnExecutable().c_str(), 1);
    return absl::StrCat(has_space ? "env -S${LOCKSTEP_PROGRAM}" : OwnExecutable(), " ",
                        kDaemonShieldCommand, " prted");
  }
  // Only a trainer's ranks end together. Another program's may finish far apart, or leave output
  // that nobody has read yet.
  const bool ends_together = launch.program == RankProgram::kTrainer;
  return absl::StrCat("'", absl::StrReplaceAll(OwnExecutable(), {{"'", "'\\''"}}), "' ",
                      kDaemonMonitorCommand, " ", launch.timeout_seconds + kLingeringSeconds, " ",
                      ends_together ? kSecondsAfterEnd : INFINITY, " prted");
}

void ShieldDaemonFromSignals() {
  ShieldFromStopSignals();
  // A daemon's first process only waits for the second, and SIGUSR1 would kill it. The launcher's
  // own SIGUSR1 reaches a daemon as a message from mpirun.
  BlockSignals({SIGUSR1});
}

int WaitUntilARankStarts(pid_t monitor, const SignalQueue& signals) {
  while (signals.Next(1000) != SignalFor(RankNews::kStarted)) {
    if (int status = 0; waitpid(monitor, &status, WNOHANG) > 0) return ExitCodeOf(status);
  }
  return 0;
}

// Lets the ssh session end, which it does once `foreground` has exited and nothing holds its pipes.
void LetGoOfSsh(pid_t foreground) {
  const int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, stream);
  close(nowhere);
  if (getppid() == foreground) kill(foreground, SignalFor(RankNews::kStarted));
}

}  // namespace

void ChooseDaemonCommand(const Launch& launch) {
  SetDefault("PRTE_MCA_prte_launch_agent", DaemonCommand(launch));
}

int MonitorDaemon(const std::vector<std::string>& arguments) {
  double seconds_left = 0;
  double seconds_after_finish = 0;
  if (arguments.size() < 3 || !absl::SimpleAtod(arguments[0], &seconds_left) ||
      !absl::SimpleAtod(arguments[1], &seconds_after_finish))
    throw BadInput(kDaemonMonitorCommand, " is for the launcher's own use");

  BlockSignals({SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGPIPE});
  const SignalQueue signals({SIGCHLD, SignalFor(RankNews::kStarted), SignalFor(RankNews::kFinished),
                             SignalFor(RankNews::kFailed)});
  const pid_t foreground = getpid();
  const pid_t monitor = fork();
  if (monitor < 0) throw Failure("cannot start the daemon monitor: ", std::strerror(errno));
  if (monitor > 0) return WaitUntilARankStarts(monitor, signals);

  // The daemon detaches itself, and being a subreaper keeps it a child of this process.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  setenv(kMonitorVariable, absl::StrCat(getpid()).c_str(), 1);
  const Pipe output;
  const pid_t first = StartChild({arguments.begin() + 2, arguments.end()}, [&] {
    ShieldDaemonFromSignals();
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) output.BecomeWriter(stream);
  });
  int exit_status = 0;
  for (Stopwatch stopwatch;; seconds_left -= stopwatch.LapAwake()) {
    int status = 0;
    const pid_t ended = waitpid(-1, &status, WNOHANG);
    std::cerr << output.Read(1 << 16);
    // _Exit skips the libraries' clean-up, which belongs to the process that loaded them, not a
    // fork.
    if (ended < 0) std::_Exit(exit_status);
    if (ended == first) exit_status = ExitCodeOf(status);
    if (seconds_left <= 0) KillChildren();

    const int signal = signals.Next(ended > 0 ? 0 : 250);
    if (signal == SignalFor(RankNews::kStarted)) {
      seconds_left = INFINITY;
      LetGoOfSsh(foreground);
    }
    if (signal == SignalFor(RankNews::kFinished))
      seconds_left = std::min(seconds_left, seconds_after_finish);
    if (signal == SignalFor(RankNews::kFailed))
      seconds_left = std::min(seconds_left, kSecondsAfterEnd);
  }
}

void ShieldDaemon(const std::vector<std::string>& command) {
  if (command.empty()) throw BadInput(kDaemonShieldCommand, " is for the launcher's own use");
  ShieldDaemonFromSignals();
  Become(command);
}

void TellDaemonMonitor(RankNews news) {
  if (const int monitor = IntegerFromEnvironment(kMonitorVariable).value_or(0); monitor > 0)
    kill(monitor, SignalFor(news));
}

}  // namespace lockstep
