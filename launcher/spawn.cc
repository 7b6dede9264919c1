#include "launcher/spawn.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "comm/mpi/mpi_world.h"
#include "launcher/output_relay.h"
#include "launcher/process.h"
#include "ops/engine/error.h"
#include "runtime/train/host.h"
#include "runtime/train/run_log.h"

namespace lockstep {
namespace {

constexpr const char* kLauncherPid = "LOCKSTEP_LAUNCHER_PID";
constexpr const char* kMpirunPid = "LOCKSTEP_MPIRUN_PID";

// A keeper's report is a queued signal, with the rank above the 16 bits of its wait status.
int ReportSignal() { return SIGRTMIN; }

// Arguments travel in the environment, where mpirun cannot take a ":" among them for its own.
std::string ArgumentVariable(size_t index) {
  return absl::StrCat("LOCKSTEP_RANK_ARGUMENT_", index);
}

void Set(const std::string& name, const absl::AlphaNum& value) {
  setenv(name.c_str(), absl::StrCat(value).c_str(), 1);
}

void SetDefault(const char* name, const absl::AlphaNum& value) {
  if (std::getenv(name) == nullptr) Set(name, value);
}

// Open MPI names its shared memory and its session's files by mpirun's process id. Jobs in
// containers or sandboxes can have the same one, and would then overwrite each other's.
std::string MakeJobFolder() {
  std::string folder = "/dev/shm/lockstep-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    throw Failure("cannot create a folder in /dev/shm: ", std::strerror(errno));
  }
  return folder;
}

void PrepareEnvironment(int ranks, const std::vector<std::string>& command) {
  for (size_t i = 0; i < command.size(); ++i) Set(ArgumentVariable(i), command[i]);
  Set(kLauncherPid, getppid());
  Set(kMpirunPid, getpid());
  const int cores = UsableCores();
  SetDefault("OMP_NUM_THREADS", std::max(1, cores / ranks));
  SetDefault("LOCKSTEP_TERMINAL_COLUMNS", TerminalColumns());
  // On one host shared memory is all it takes. Probing for networks would cost a second, and UCX's
  // memory hooks 0.4 s more in every process.
  if (std::getenv("OMPI_MCA_pml") == nullptr) {
    Set("OMPI_MCA_pml", "ob1");
    SetDefault("OMPI_MCA_btl", "self,sm");
    SetDefault("UCX_MEM_EVENTS", "no");
  }
  // A rank that spins while it waits would hold up the one that shares its core.
  SetDefault("OMPI_MCA_mpi_yield_when_idle", ranks > cores ? 1 : 0);
}

std::vector<std::string> MpirunCommand(int ranks, RankProgram program) {
  std::vector<std::string> words = {MpirunPath(), "-n", absl::StrCat(ranks), "--oversubscribe"};
  // Ranks have threads, and mpirun would bind each to one core.
  words.insert(words.end(), {"--bind-to", "none"});
  // The progress bar has no line ending to wait for.
  words.insert(words.end(), {"--output", ":raw"});
  if (program == RankProgram::kLockstep) words.insert(words.end(), {"--stdin", "none"});
  if (geteuid() == 0) words.emplace_back("--allow-run-as-root");
  words.insert(words.end(), {OwnExecutable(), kKeeperCommand});
  return words;
}

struct Outcome {
  int mpirun_status = 0;
  std::optional<int> first_report;
  int stop_signal = 0;
};

// Waits for mpirun, with `signals` blocked. Once a rank has failed the others get a moment to end
// by themselves; then mpirun is asked to end them, and then it is killed.
Outcome Supervise(pid_t mpirun, const sigset_t& signals) {
  constexpr timespec kGrace{.tv_sec = 3};
  constexpr timespec kNoWait{};
  Outcome outcome;
  bool asked_to_end = false;
  for (bool running = true;;) {
    running = running && waitpid(mpirun, &outcome.mpirun_status, WNOHANG) == 0;
    const timespec* const patience =
        asked_to_end || outcome.first_report.has_value() ? &kGrace : nullptr;
    siginfo_t info{};
    const int signal = sigtimedwait(&signals, &info, running ? patience : &kNoWait);
    if (signal == SIGCHLD || (signal < 0 && errno == EINTR)) continue;
    if (signal == ReportSignal()) {
      outcome.first_report = outcome.first_report.value_or(info.si_value.sival_int);
      continue;
    }
    if (signal > 0) outcome.stop_signal = signal;
    if (!running && signal < 0) return outcome;
    if (running) kill(mpirun, std::exchange(asked_to_end, true) ? SIGKILL : SIGTERM);
  }
}

std::string DescribeEnd(int wait_status) {
  if (WIFEXITED(wait_status)) return absl::StrCat("exited with status ", WEXITSTATUS(wait_status));
  return absl::StrCat("was ended by signal ", WTERMSIG(wait_status), " (",
                      strsignal(WTERMSIG(wait_status)), ")");
}

int ExitStatus(const Outcome& outcome, RankProgram program) {
  if (outcome.stop_signal != 0)
    throw Failure("stopped by ", outcome.stop_signal == SIGINT   ? "SIGINT"
                                 : outcome.stop_signal == SIGHUP ? "SIGHUP"
                                                                 : "SIGTERM");
  if (outcome.first_report.has_value()) {
    const int status = *outcome.first_report & 0xFFFF;
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    const std::string end =
        absl::StrCat("rank ", *outcome.first_report >> 16, " ", DescribeEnd(status));
    if (code != 1 && code != 2 && code != 75) throw Failure(end);
    if (program == RankProgram::kAny) std::cerr << absl::StrCat("lockstep: ", end, "\n");
    return code;
  }
  if (outcome.mpirun_status != 0) throw Failure("mpirun ", DescribeEnd(outcome.mpirun_status));
  return 0;
}

}  // namespace

int SpawnRanks(int ranks, const std::vector<std::string>& command, RankProgram program) {
  sigset_t signals;
  sigset_t unblocked;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, ReportSignal()}) sigaddset(&signals, signal);
  if (!IsIgnored(SIGHUP)) sigaddset(&signals, SIGHUP);
  sigprocmask(SIG_BLOCK, &signals, &unblocked);
  const std::string job_folder = MakeJobFolder();
  const absl::Cleanup remove = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(job_folder, ignored);
  };
  OutputRelay relay;
  const pid_t mpirun = StartChild(MpirunCommand(ranks, program), [&] {
    // The terminal's signals then reach the launcher alone, which decides what they mean.
    setsid();
    relay.RedirectThisChild();
    SetDefault("OMPI_MCA_btl_sm_backing_directory", job_folder);
    SetDefault("PRTE_MCA_prte_tmpdir_base", job_folder);
    PrepareEnvironment(ranks, command);
    sigprocmask(SIG_SETMASK, &unblocked, nullptr);
  });
  relay.Start();
  const Outcome outcome = Supervise(mpirun, signals);
  relay.Finish();
  return ExitStatus(outcome, program);
}

int KeepRank() {
  EndGroupWithParent(IntegerFromEnvironment(kMpirunPid).value_or(0));
  std::vector<std::string> command;
  while (const char* argument = std::getenv(ArgumentVariable(command.size()).c_str())) {
    command.emplace_back(argument);
    unsetenv(ArgumentVariable(command.size() - 1).c_str());
  }
  const std::optional<int> launcher = IntegerFromEnvironment(kLauncherPid);
  if (command.empty() || !launcher.has_value())
    throw BadInput(kKeeperCommand, " is for the launcher's own use");

  int status = 0;
  if (waitpid(StartChild(command, [] {}), &status, 0) < 0)
    throw Failure("lost track of a rank: ", std::strerror(errno));
  if (status == 0) return 0;
  const int rank = IntegerFromEnvironment("OMPI_COMM_WORLD_RANK").value_or(0);
  return sigqueue(*launcher, ReportSignal(), {.sival_int = rank << 16 | status}) == 0 ? 0 : 1;
}

}  // namespace lockstep
