// What this machine offers, and how the ranks on it share that.

#ifndef LOCKSTEP_RUNTIME_WORLD_HOST_H_
#define LOCKSTEP_RUNTIME_WORLD_HOST_H_

#include <cstdint>
#include <optional>
#include <string>

namespace lockstep {

// The cores that this process may use, within its affinity mask and its container's quota.
int UsableCores();

// Equal for processes that are allowed on the same cores.
int64_t AffinityFingerprint();

// Within the limits of a container or a scheduler's job.
int64_t UsableMemoryBytes();

struct TaskLaunch {
  // What started this process as one of several, as "SLURM_NTASKS=4". Empty if nothing did.
  std::string claim;
  int tasks = 1;
  int rank = 0;
  // Whether that offers MPI a job to join, as mpirun and `srun --mpi=pmix` do.
  bool offers_mpi = false;
  // In a batch script the scheduler's variables describe the allocation, and no tasks have started.
  bool is_batch_script = false;
};

// Reads the environment that launchers and schedulers set.
TaskLaunch DetectLaunch();

// Which try at a job this process belongs to.
struct Attempt {
  static constexpr const char* kLaunchVariable = "LOCKSTEP_LAUNCH";
  static constexpr const char* kRestartsVariable = "LOCKSTEP_RESTARTS";

  // The same for all tries of one command. Empty under another launcher.
  std::string launch;
  bool is_restart = false;
  // The scheduler's name for the job, and whether it may have run that job before.
  std::string job;
  bool is_requeue = false;
};

Attempt DetectAttempt();

std::string HostName();

// `given`, or else LOCKSTEP_TIMEOUT_SECONDS, or else five minutes. Throws unless it is above 0.
double TimeoutSeconds(std::optional<double> given);

std::optional<int> IntegerFromEnvironment(const char* name);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_WORLD_HOST_H_
