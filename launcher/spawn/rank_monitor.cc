#include "launcher/spawn/rank_monitor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "absl/strings/escaping.h"
#include "launcher/spawn/daemon_monitor.h"
#include "launcher/spawn/process.h"
#include "launcher/spawn/report.h"
#include "ops/base/error.h"
#include "ops/base/stopwatch.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

void ShareTheCores() {
  const int cores = UsableCores();
  const int ranks = IntegerFromEnvironment("OMPI_COMM_WORLD_LOCAL_SIZE")
                        .value_or(IntegerFromEnvironment("MPI_LOCALNRANKS").value_or(1));
  SetDefault("OMP_NUM_THREADS", std::max(1, cores / ranks));
  // A rank that spins while it waits would hold up the one that shares its core.
  SetDefault("OMPI_MCA_mpi_yield_when_idle", ranks > cores ? 1 : 0);
}

bool DiedOfStopSignal(int wait_status) {
  const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
  return signal == SIGTERM || signal == SIGINT || signal == SIGUSR1 || signal == SIGHUP;
}

class RankMonitor {
 public:
  explicit RankMonitor(const std::vector<std::string>& command) {
    std::signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    // A program whose script has died then becomes a child.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    // Packet mode keeps mpirun from reading half a report and passing another rank's on in between.
    fcntl(STDERR_FILENO, F_SETFL, O_DIRECT);
    child_ = StartChild(command, [&] {
      // The rank gets its own process group, so that mpirun's signals reach only the monitor.
      setpgid(0, 0);
      // A `lockstep` rank unblocks these signals once it has installed its handlers.
      if (command.front() == OwnExecutable()) BlockSignals({SIGTERM, SIGINT, SIGUSR1});
      output_.BecomeWriter(STDERR_FILENO);
      ShareTheCores();
    });
    setpgid(child_, child_);
  }

  int Run() {
    TellDaemonMonitor(RankNews::kStarted);
    Tell(Report::Kind::kAlive, HostName());
    const std::optional<int> status = WaitForRank();
    kill(-child_, SIGKILL);
    if (status.has_value()) {
      while (PassOutputOn()) continue;
      Tell(Report::Kind::kStatus, absl::StrCat(*status));
    }
    TellDaemonMonitor(status == 0 ? RankNews::kFinished : RankNews::kFailed);
    if (const char* folder = std::getenv(kJobFolderVariable); folder && getppid() != parent_) {
      std::error_code ignored;
      std::filesystem::remove_all(folder, ignored);
    }
    // The monitor exits 0 even if its rank failed, or mpirun would bury the rank's message under
    // its own.
    return status.has_value() ? 0 : 1;
  }

 private:
  // Returns the rank's status from waitpid, or nullopt if the job is being killed.
  std::optional<int> WaitForRank() {
    for (Stopwatch since_alive; is_heard_;) {
      WaitForInput({signals_.descriptor(), output_.reader()}, 1000);
      PassOutputOn();
      const auto [signal, sender] = signals_.NextWithSender();
      // mpirun's own SIGTERM comes just before its SIGKILL. Anyone else's asks the job to stop.
      if (signal == kKillOrder || (signal == SIGTERM && sender == parent_) || getppid() != parent_)
        break;
      // The rank gets SIGTERM, the only signal that every program takes as a request to stop.
      if (signal == kStopOrder || signal == SIGTERM) kill(-child_, SIGTERM);
      if (signal == kClosedOutputOrder) kill(-child_, SIGPIPE);
      if (HasRankEnded()) return end_;
      if (since_alive.seconds() < 1) continue;
      since_alive.Lap();
      Tell(Report::Kind::kAlive, HostName());
    }
    return std::nullopt;
  }

  // A script dies of a stop signal at once, while the program that it started still saves. The
  // rank has then ended only when all of its process group has.
  bool HasRankEnded() {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
      if (ended != child_) {
        if (end_.has_value() && WIFEXITED(status) && WEXITSTATUS(status) == EX_TEMPFAIL)
          end_ = status;
      } else if (!WIFEXITED(status) && !WIFSIGNALED(status)) {
        Tell(Report::Kind::kStatus, absl::StrCat(status));
      } else {
        end_ = status;
        if (!DiedOfStopSignal(status)) return true;
        kill(-child_, SIGTERM);
      }
    }
    siginfo_t unused{};
    return end_.has_value() && waitid(P_PGID, child_, &unused, WEXITED | WNOHANG | WNOWAIT) != 0;
  }

  bool PassOutputOn() {
    const std::string text = output_.Read(2048);
    if (!text.empty()) Tell(Report::Kind::kOutput, text);
    return !text.empty();
  }

  void Tell(Report::Kind kind, const std::string& text) {
    const std::string line = Report{rank_, kind, text}.ToLine();
    is_heard_ = write(STDERR_FILENO, line.data(), line.size()) > 0;
  }

  const int rank_ = DetectLaunch().rank;
  const pid_t parent_ = getppid();
  // SIGINT and SIGHUP are queued only so that they do not end the monitor. The launcher acts on
  // them.
  const SignalQueue signals_{
      {SIGCHLD, SIGTERM, SIGINT, SIGHUP, kStopOrder, kKillOrder, kClosedOutputOrder}};
  Pipe output_;
  pid_t child_ = 0;
  // A status from waitpid.
  std::optional<int> end_;
  bool is_heard_ = true;
};

}  // namespace

// The words are encoded, since mpirun would take a ":" for its own separator and drop an empty
// word.
std::vector<std::string> RankMonitorCommand(const std::vector<std::string>& command) {
  std::vector<std::string> words = {OwnExecutable(), kRankMonitorCommand};
  for (const std::string& word : command) words.push_back("_" + absl::WebSafeBase64Escape(word));
  return words;
}

int MonitorRank(const std::vector<std::string>& arguments) {
  std::vector<std::string> command;
  const bool is_valid = std::ranges::all_of(arguments, [&](std::string_view word) {
    return word.starts_with('_') &&
           absl::WebSafeBase64Unescape(word.substr(1), &command.emplace_back());
  });
  if (command.empty() || !is_valid)
    throw BadInput(kRankMonitorCommand, " is for the launcher's own use");
  return RankMonitor(command).Run();
}

}  // namespace lockstep
