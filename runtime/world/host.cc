#include "runtime/world/host.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ops/base/error.h"

namespace lockstep {
namespace {

cpu_set_t AllowedCores() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  sched_getaffinity(0, sizeof(cores), &cores);
  return cores;
}

bool IsSet(const char* name) { return std::getenv(name) != nullptr; }

}  // namespace

int UsableCores() {
  const cpu_set_t allowed = AllowedCores();
  int64_t cores = CPU_COUNT(&allowed);
  // cpu.max holds "quota period". A quota of "max" fails to parse, and means no limit.
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)
    cores = std::min(cores, quota / period);
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

int64_t AffinityFingerprint() {
  const cpu_set_t allowed = AllowedCores();
  return static_cast<int64_t>(
      std::hash<std::string_view>()({reinterpret_cast<const char*>(&allowed), sizeof(allowed)}));
}

int64_t UsableMemoryBytes() {
  int64_t usable = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups("/proc/self/cgroup");
  // A line is "number:controllers:path", with no controllers in cgroup v2. The limits of the
  // cgroup's ancestors apply too.
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() < 3 || (!parts[1].empty() && parts[1] != "memory")) continue;
    std::filesystem::path folder = "/sys/fs/cgroup/" + parts[1];
    for (const std::filesystem::path& name : std::filesystem::path("." + parts[2])) {
      folder /= name;
      int64_t limit = 0;
      if (std::ifstream(folder / (parts[1].empty() ? "memory.max" : "memory.limit_in_bytes")) >>
          limit)
        usable = std::min(usable, limit);
    }
  }
  return usable;
}

int64_t AvailableMemoryBytes() {
  std::ifstream memory("/proc/meminfo");
  int64_t kibibytes = 0;
  for (std::string word; memory >> word;) {
    if (word == "MemAvailable:") memory >> kibibytes;
  }
  return kibibytes * 1024;
}

int64_t PeakResidentBytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

TaskLaunch DetectLaunch() {
  TaskLaunch launch{.offers_mpi =
                        IsSet("OMPI_COMM_WORLD_SIZE") || IsSet("PMIX_RANK") || IsSet("PMI_RANK")};
  launch.rank =
      IntegerFromEnvironment("PMIX_RANK").value_or(IntegerFromEnvironment("PMI_RANK").value_or(0));
  // The innermost launcher comes first: mpirun may start fewer ranks than its allocation has tasks.
  for (const char* name :
       {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}) {
    if (const std::optional<int> tasks = IntegerFromEnvironment(name)) {
      launch.claim = absl::StrCat(name, "=", *tasks);
      launch.tasks = *tasks;
      launch.is_batch_script = std::string_view(name) == "SLURM_NTASKS" && !launch.offers_mpi;
      break;
    }
  }
  return launch;
}

Attempt DetectAttempt() {
  const auto text_of = [](const char* name) {
    const char* const text = std::getenv(name);
    return std::string(text != nullptr ? text : "");
  };
  const std::string named_job = text_of("LOCKSTEP_JOB_ID");
  return {.launch = text_of(Attempt::kLaunchVariable),
          .is_restart = IntegerFromEnvironment(Attempt::kRestartsVariable) > 0,
          .job = named_job.empty() ? text_of("SLURM_JOB_ID") : named_job,
          .is_requeue = !named_job.empty() || IntegerFromEnvironment("SLURM_RESTART_COUNT") > 0,
          .first_host = text_of(Attempt::kFirstHostVariable)};
}

std::string HostName() {
  char name[HOST_NAME_MAX + 1] = {};
  gethostname(name, HOST_NAME_MAX);
  return name;
}

double TimeoutSeconds(std::optional<double> given) {
  const char* const text = std::getenv("LOCKSTEP_TIMEOUT_SECONDS");
  double seconds = given.value_or(300);
  if ((given.has_value() || text == nullptr || absl::SimpleAtod(text, &seconds)) && seconds > 0)
    return seconds;
  throw BadInput(given.has_value() ? "timeout_seconds" : "LOCKSTEP_TIMEOUT_SECONDS",
                 " must be a number of seconds above 0");
}

std::optional<int> IntegerFromEnvironment(const char* name) {
  const char* const text = std::getenv(name);
  int value = 0;
  return text != nullptr && absl::SimpleAtoi(text, &value) ? std::optional(value) : std::nullopt;
}

}  // namespace lockstep
