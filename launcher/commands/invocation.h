// Decides from the command line which ranks a command runs on, and starts or joins them.

#ifndef LOCKSTEP_LAUNCHER_COMMANDS_INVOCATION_H_
#define LOCKSTEP_LAUNCHER_COMMANDS_INVOCATION_H_

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "comm/group/communicator.h"
#include "launcher/spawn/spawn.h"
#include "runtime/world/world.h"

namespace lockstep {

struct Invocation {
  // The arguments after the program's name, with which each rank runs again.
  std::vector<std::string> arguments;
  std::optional<int> ranks;
  std::optional<std::string> hosts;
  std::optional<std::string> hostfile;
  std::vector<std::string> variables;
  int max_restarts = 0;
  int min_ranks = 0;
  std::string log_folder;
  // The arguments of --set.
  std::vector<std::string> assignments;
};

// What a command wants of its ranks, beside what the user has typed.
struct Needs {
  RankProgram program = RankProgram::kLockstep;
  int default_ranks = 1;
  std::optional<double> timeout_seconds;
  std::filesystem::path log_folder;
  std::filesystem::path run_folder;
  // The job's logical ranks, beyond which it cannot use the hosts' slots, or 0.
  int logical_ranks = 0;
  // The option that sets the number of ranks, as error messages name it.
  const char* ranks_flag = "-n";
};

// The number of GPUs on this host, or `otherwise` if it has none.
int GpusOr(int otherwise);

// Whether mpirun or srun started this process as one rank of a job. A Slurm batch script is no
// rank, but counts as one for a program that may train and was given no -n: it would use one
// process of the allocation, so it tries to join the others, and the error then explains how to
// start it.
bool IsStartedAsTask(const Invocation& invocation, RankProgram program = RankProgram::kLockstep);

Launch PlanLaunch(const Invocation& invocation, const Needs& needs);

// Runs `program` on every rank: in the job that started this process, in this process alone, or in
// new ones. `before_spawning` may check the input.
int OnAllRanks(
    const Invocation& invocation, const Needs& needs,
    const std::function<void(Communicator&)>& program,
    const std::function<void()>& before_spawning = [] {});

// Runs `program` in this process alone, whatever started it.
int OnThisCpu(const std::function<void(const World&)>& program);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_COMMANDS_INVOCATION_H_
