#include "launcher/commands/invocation.h"

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "launcher/spawn/process.h"
#include "runtime/world/host.h"
#include "runtime/world/join.h"

namespace lockstep {
namespace {

Elasticity ElasticityOf(const Invocation& invocation, const Needs& needs, const Launch& launch) {
  if (invocation.min_ranks == 0) return {};
  if (launch.max_restarts == 0) throw BadInput("--min-ranks needs --max-restarts above 0");
  if (invocation.min_ranks > launch.ranks) {
    throw BadInput("--min-ranks ", invocation.min_ranks, " is more than the ", launch.ranks,
                   " that the job starts with");
  }
  Elasticity elastic{
      invocation.min_ranks,
      invocation.ranks.value_or(needs.logical_ranks > 0 ? needs.logical_ranks : INT_MAX)};
  if (invocation.hostfile.has_value())
    elastic.read_hosts = [path = *invocation.hostfile] { return ReadHostfile(path, GpusOr(1)); };
  return elastic;
}

}  // namespace

int GpusOr(int otherwise) { return GpuCount() > 0 ? GpuCount() : otherwise; }

bool IsStartedAsTask(const Invocation& invocation, RankProgram program) {
  const TaskLaunch launch = DetectLaunch();
  const bool is_clear = invocation.ranks.has_value() || program == RankProgram::kLockstep;
  return launch.offers_mpi || (launch.tasks > 1 && !(launch.is_batch_script && is_clear));
}

Launch PlanLaunch(const Invocation& invocation, const Needs& needs) {
  Launch launch{.command = invocation.arguments,
                .program = needs.program,
                .variables = invocation.variables,
                .max_restarts = invocation.max_restarts,
                .timeout_seconds = TimeoutSeconds(needs.timeout_seconds),
                .log_folder = invocation.log_folder.empty() ? needs.log_folder.string()
                                                            : invocation.log_folder,
                .run_folder = needs.run_folder};
  launch.command.insert(launch.command.begin(), OwnExecutable());
  for (const std::string& name : launch.variables) {
    if (std::getenv(name.c_str()) == nullptr)
      throw BadInput("--env ", name, ": no variable of that name is set");
  }
  if (invocation.hosts.has_value()) launch.hosts = ParseHosts(*invocation.hosts, GpusOr(1));
  if (invocation.hostfile.has_value()) launch.hosts = ReadHostfile(*invocation.hostfile, GpusOr(1));
  const int most = launch.hosts.empty() ? kMostRanksOnAHost : SlotsOf(launch.hosts);
  launch.ranks = invocation.ranks.value_or(launch.hosts.empty() ? needs.default_ranks : most);
  if (launch.ranks > most) {
    throw BadInput(needs.ranks_flag, " ", launch.ranks, " is more than the ", most,
                   launch.hosts.empty() ? " that one host may run" : " slots of the hosts");
  }
  // An elastic job's hosts may include spares.
  if (invocation.min_ranks > 0 && needs.logical_ranks > 0 && !invocation.ranks.has_value())
    launch.ranks = std::min(launch.ranks, needs.logical_ranks);
  launch.elastic = ElasticityOf(invocation, needs, launch);
  return launch;
}

int OnAllRanks(const Invocation& invocation, const Needs& needs,
               const std::function<void(Communicator&)>& program,
               const std::function<void()>& before_spawning) {
  if (IsStartedAsTask(invocation, needs.program)) {
    return JoinAndRun(needs.timeout_seconds, [&](Communicator& communicator) {
      if (invocation.ranks.has_value() && *invocation.ranks != communicator.size()) {
        throw BadInput("-n ", *invocation.ranks,
                       " was given, but the launcher that started lockstep made ",
                       communicator.size(), " ranks; leave -n out");
      }
      program(communicator);
    });
  }
  const Launch launch = PlanLaunch(invocation, needs);
  if (launch.ranks == 1 && launch.hosts.empty() && launch.max_restarts == 0 &&
      invocation.log_folder.empty())
    return RunAlone(program, needs.timeout_seconds);
  before_spawning();
  return SpawnRanks(launch);
}

int OnThisCpu(const std::function<void(const World&)>& program) {
  return RunAlone(
      [&](Communicator& communicator) { program(World(communicator, {.device = Device::kCpu})); });
}

}  // namespace lockstep
