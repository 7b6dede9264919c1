// This machine's cores and memory, and what launchers and schedulers tell a process through its
// environment.

#ifndef LOCKSTEP_RUNTIME_WORLD_HOST_H_
#define LOCKSTEP_RUNTIME_WORLD_HOST_H_

#include <cstdint>
#include <optional>
#include <string>

namespace lockstep {

// The number of cores that this process may use, within its affinity mask and its container's
// quota.
int UsableCores();

// A hash of the affinity mask, which is equal for processes that may run on the same cores.
int64_t AffinityFingerprint();

// The host's memory, or the limit of the container or the scheduler's job if that is lower.
int64_t UsableMemoryBytes();

// The memory that the host could give out now without swapping.
int64_t AvailableMemoryBytes();

// The most memory that this process has had resident.
int64_t PeakResidentBytes();

struct TaskLaunch {
  // The variable that says how many tasks were started, such as "SLURM_NTASKS=4". Empty if none
  // does.
  std::string claim;
  int tasks = 1;
  int rank = 0;
  // Whether the launcher set up an MPI job to join, as mpirun and `srun --mpi=pmix` do.
  bool offers_mpi = false;
  // Whether this is a Slurm batch script, whose variables describe the allocation and not tasks
  // that have started.
  bool is_batch_script = false;
};

// Reads the environment that launchers and schedulers set.
TaskLaunch DetectLaunch();

// Which attempt at a job this process belongs to: the first, a restart or a scheduler's requeue.
struct Attempt {
  static constexpr const char* kLaunchVariable = "LOCKSTEP_LAUNCH";
  static constexpr const char* kRestartsVariable = "LOCKSTEP_RESTARTS";
  static constexpr const char* kFirstHostVariable = "LOCKSTEP_FIRST_HOST";

  // An id that all attempts of one `lockstep` command share. Empty under another launcher.
  std::string launch;
  bool is_restart = false;
  // The scheduler's id for the job, and whether the scheduler may have run that job before.
  std::string job;
  bool is_requeue = false;
  // For an elastic restart, the host on which rank 0 last ran, if it has.
  std::string first_host;
};

Attempt DetectAttempt();

std::string HostName();

// The watchdog's timeout: `given`, or else LOCKSTEP_TIMEOUT_SECONDS, or else 300. Throws unless it
// is above 0.
double TimeoutSeconds(std::optional<double> given);

std::optional<int> IntegerFromEnvironment(const char* name);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_WORLD_HOST_H_
