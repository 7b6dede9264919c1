#include "launcher/spawn/mpirun.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <vector>

#include "absl/strings/str_join.h"
#include "comm/transport/mpi/mpi_world.h"
#include "launcher/spawn/daemon_monitor.h"
#include "launcher/spawn/process.h"
#include "launcher/spawn/rank_monitor.h"
#include "ops/base/error.h"
#include "runtime/checkpoint/run_folder.h"
#include "runtime/observe/status_line.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

// Inside an allocation of several nodes, mpirun spreads the ranks over them.
bool IsOnOneHost(const Launch& launch) {
  return launch.hosts.empty() && IntegerFromEnvironment("SLURM_JOB_NUM_NODES").value_or(1) == 1;
}

// Open MPI gives each rank a sparse file of 16 MiB, and wants a little more than that to be free.
void RequireRoomForSharedMemory(const Launch& launch) {
  constexpr uint64_t kLeast = 17 << 20;
  const auto is_set = [](const std::string& name) {
    return std::getenv(("OMPI_MCA_" + name).c_str()) != nullptr;
  };
  if (launch.ranks == 1 || FamilyOfMpi() != MpiFamily::kOpenMpi5 || is_set("pml") ||
      is_set("btl") || is_set("btl_sm_segment_size"))
    return;
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < kLeast) {
    throw Failure("files are limited to ", limit.rlim_cur >> 10,
                  " KiB, and MPI shares memory through files of 17 MiB; raise `ulimit -f`");
  }
  struct statvfs disk{};
  if (!is_set("btl_sm_backing_directory") && statvfs("/dev/shm", &disk) == 0 && disk.f_blocks > 0 &&
      disk.f_bavail * disk.f_frsize < kLeast) {
    throw Failure("/dev/shm has ", disk.f_bavail * disk.f_frsize >> 10,
                  " KiB free, and MPI needs 17 MiB there. Remove files from it or enlarge it, as "
                  "with Docker's --shm-size; or name another folder in "
                  "OMPI_MCA_btl_sm_backing_directory");
  }
}

// Makes a private folder for Open MPI's shared memory and session files. Open MPI names them by
// mpirun's process id, which jobs in different containers can share.
std::string MakeJobFolder(const Launch& launch) {
  RequireRoomForSharedMemory(launch);
  std::string folder = "/dev/shm/lockstep-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr)
    throw Failure("cannot create a folder in /dev/shm: ", std::strerror(errno));
  return folder;
}

void PrepareOneHost(const std::string& job_folder) {
  setenv(kJobFolderVariable, job_folder.c_str(), 1);
  if (FamilyOfMpi() == MpiFamily::kMpich) return;
  const bool is_old = FamilyOfMpi() == MpiFamily::kOpenMpi4;
  const std::string shared_memory = is_old ? "vader" : "sm";
  SetDefault(("OMPI_MCA_btl_" + shared_memory + "_backing_directory").c_str(), job_folder);
  SetDefault(is_old ? "OMPI_MCA_orte_tmpdir_base" : "PRTE_MCA_prte_tmpdir_base", job_folder);
  // One host needs only shared memory. Probing for networks would cost a second, and UCX's memory
  // hooks 0.4 s more in every process.
  if (std::getenv("OMPI_MCA_pml") != nullptr) return;
  SetDefault("OMPI_MCA_pml", "ob1");
  SetDefault("OMPI_MCA_btl", "self," + shared_memory);
  SetDefault("UCX_MEM_EVENTS", "no");
}

// The environment variables to export to remote ranks, which otherwise get only mpirun's own and
// those that ssh sets.
std::vector<std::string> VariablesToPassOn(const Launch& launch) {
  constexpr std::string_view kPrefixes[] = {
      "LOCKSTEP_", "CUDA_", "NCCL_", "OMP_", "KMP_", "UCX_", "FI_", "PATH=", "LD_LIBRARY_PATH="};
  std::vector<std::string> names = launch.variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (std::ranges::any_of(kPrefixes, [&](auto prefix) { return text.starts_with(prefix); }))
      names.emplace_back(text.substr(0, text.find('=')));
  }
  return names;
}

// A host with no rank is left out, since its daemon would be taken for one that is cut off.
std::string HostsInUse(const Launch& launch) {
  std::vector<std::string> entries;
  int slots = 0;
  for (const Host& host : launch.hosts) {
    if (slots < launch.ranks) entries.push_back(absl::StrCat(host.name, ":", host.slots));
    slots += host.slots;
  }
  return absl::StrJoin(entries, ",");
}

// Open MPI gives rank 0 to its own host, wherever that is listed, unless it gets a host for each
// rank. Returns that list, or "" if rank 0 may as well run here, as it may where this host has the
// run.
std::string HostOfEachRank(const Launch& launch) {
  if (FamilyOfMpi() != MpiFamily::kOpenMpi5 || launch.hosts.size() < 2 ||
      launch.hosts.front().name == HostName() ||
      (!launch.run_folder.empty() &&
       std::filesystem::exists(RunPaths{launch.run_folder}.metrics())))
    return "";
  std::vector<std::string> names;
  for (const Host& host : launch.hosts) names.insert(names.end(), host.slots, host.name);
  names.resize(launch.ranks);
  constexpr size_t kLongestArgument = 100'000;
  const std::string list = absl::StrJoin(names, ",");
  return list.size() < kLongestArgument ? list : "";
}

std::vector<std::string> OpenMpiOptions(const Launch& launch) {
  const std::string in_order = HostOfEachRank(launch);
  // Ranks have threads, and mpirun would bind each to one core.
  std::vector<std::string> words = {"--map-by",
                                    in_order.empty() ? "slot:oversubscribe" : "seq:oversubscribe",
                                    "--bind-to", "none"};
  // Without raw output, mpirun loses a last line that has no newline.
  if (FamilyOfMpi() == MpiFamily::kOpenMpi5) words.insert(words.end(), {"--output", ":raw"});
  if (!launch.hosts.empty()) {
    words.insert(words.end(), {"--host", in_order.empty() ? HostsInUse(launch) : in_order});
    for (const std::string& name : VariablesToPassOn(launch))
      words.insert(words.end(), {"-x", name});
  }
  if (launch.program != RankProgram::kAny) words.insert(words.end(), {"--stdin", "none"});
  if (geteuid() == 0) words.emplace_back("--allow-run-as-root");
  return words;
}

// MPICH's mpirun binds nothing, and passes all variables on.
std::vector<std::string> MpichOptions(const Launch& launch) {
  if (launch.hosts.empty()) return {};
  return {"-hosts", HostsInUse(launch)};
}

std::vector<std::string> CommandFor(const Launch& launch) {
  std::vector<std::string> words = {MpirunPath(), "-n", absl::StrCat(launch.ranks)};
  std::ranges::copy(
      FamilyOfMpi() == MpiFamily::kMpich ? MpichOptions(launch) : OpenMpiOptions(launch),
      std::back_inserter(words));
  std::ranges::copy(RankMonitorCommand(launch.command), std::back_inserter(words));
  return words;
}

}  // namespace

Mpirun::Mpirun(const Launch& launch, const std::function<void()>& redirect)
    : job_folder_(IsOnOneHost(launch) ? MakeJobFolder(launch) : "") {
  SetDefault("LOCKSTEP_TERMINAL_COLUMNS", TerminalColumns());
  // OpenMP would otherwise abort on the half-written file in /dev/shm of a killed process that had
  // the same id.
  SetDefault("KMP_DUPLICATE_LIB_OK", "TRUE");
  pid_ = StartChild(CommandFor(launch), [&] {
    // In a new session, the terminal's signals reach only the launcher, which decides what they
    // mean.
    setsid();
    ShieldFromStopSignals();
    redirect();
    if (!job_folder_.empty()) PrepareOneHost(job_folder_);
    if (!IsOnOneHost(launch) && FamilyOfMpi() == MpiFamily::kOpenMpi5) ChooseDaemonCommand(launch);
    // MPICH's mpirun has no option to leave standard input unread.
    if (FamilyOfMpi() == MpiFamily::kMpich && launch.program != RankProgram::kAny)
      dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  });
}

Mpirun::~Mpirun() {
  Signal(SIGKILL);
  if (!status_.has_value()) waitpid(pid_, nullptr, 0);
  // mpirun may have left processes behind, such as an ssh that waits on a dead link.
  KillSession(pid_);
  std::error_code ignored;
  std::filesystem::remove_all(job_folder_, ignored);
}

void Mpirun::Signal(int signal) const {
  if (!status_.has_value()) kill(pid_, signal);
}

std::optional<int> Mpirun::Status() {
  if (int status = 0; !status_.has_value() && waitpid(pid_, &status, WNOHANG) > 0) status_ = status;
  return status_;
}

}  // namespace lockstep
