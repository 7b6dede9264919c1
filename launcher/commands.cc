#include "launcher/commands.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <functional>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "launcher/demo.h"
#include "launcher/doctor/doctor.h"
#include "launcher/inspect/inspect.h"
#include "launcher/job.h"
#include "launcher/job_file.h"
#include "launcher/spawn/process.h"
#include "launcher/spawn/spawn.h"
#include "runtime/models/feeding.h"
#include "runtime/models/model_store.h"
#include "runtime/train/host.h"
#include "runtime/train/join.h"
#include "runtime/train/stop_signals.h"

namespace lockstep {
namespace {

int GpusOr(int otherwise) { return GpuCount() > 0 ? GpuCount() : otherwise; }

// Whether another launcher has started this process as a task. In a batch script that is unclear
// unless -n is given, and joining then explains the choices.
bool IsStartedAsTask(const Invocation& invocation) {
  const TaskLaunch launch = DetectLaunch();
  return launch.offers_mpi ||
         (launch.tasks > 1 && !(launch.is_batch_script && invocation.ranks.has_value()));
}

// What a command wants of its ranks, beside what the user has typed.
struct Needs {
  RankProgram program = RankProgram::kLockstep;
  int default_ranks = 1;
  std::optional<double> timeout_seconds;
  std::filesystem::path log_folder;
};

Launch PlanLaunch(const Invocation& invocation, const Needs& needs) {
  Launch launch{.command = invocation.arguments,
                .program = needs.program,
                .variables = invocation.variables,
                .max_restarts = invocation.max_restarts,
                .timeout_seconds = TimeoutSeconds(needs.timeout_seconds),
                .log_folder = invocation.log_folder.empty() ? needs.log_folder.string()
                                                            : invocation.log_folder};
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
    throw BadInput("-n ", launch.ranks, " is more than the ", most,
                   launch.hosts.empty() ? " that one host may run" : " slots of the hosts");
  }
  return launch;
}

// Runs `program` on every rank: in the job that started this process, in this process alone, or in
// new ones. `before_spawning` may check the input.
int OnAllRanks(
    const Invocation& invocation, const Needs& needs,
    const std::function<void(Communicator&)>& program,
    const std::function<void()>& before_spawning = [] {}) {
  if (IsStartedAsTask(invocation)) {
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
    return RunAlone(program);
  before_spawning();
  return SpawnRanks(launch);
}

int WithModel(const Invocation& invocation, const std::filesystem::path& given_folder,
              const std::function<void(const World&, const BuiltInModel&)>& use) {
  return OnAllRanks(invocation, {.default_ranks = GpusOr(1)}, [&](Communicator& communicator) {
    // Only results on the host are exchanged, so NCCL would be started for nothing.
    const World world(communicator, {.backend = CollectiveBackend::kMpi});
    const std::filesystem::path folder = ModelFolder(given_folder);
    Settings description = ReadDescription(folder / "model.json");
    for (const std::string& assignment : invocation.assignments) {
      if (!absl::StartsWithIgnoreCase(assignment, "data."))
        throw BadInput("--set ", assignment,
                       ": only keys of [data] can change for a trained model");
      Assign(description, assignment);
    }
    const std::unique_ptr<BuiltInModel> model = LoadModel(world, folder, std::move(description));
    if (const std::string& encoding = model->data_options().encoding;
        !encoding.empty() && invocation.assignments.empty())
      world.Log(absl::StrCat("reading as ", encoding, ", the model's data.encoding"));
    use(world, *model);
  });
}

}  // namespace

int DemoCommand(const Invocation& invocation) {
  HandleStopSignals();
  return OnAllRanks(
      invocation, {.program = RankProgram::kTrainer, .default_ranks = GpusOr(2)},
      [](Communicator& communicator) {
        const std::filesystem::path folder = "runs/demo";
        const double best_auc = communicator.rank() == 0 ? WriteDemo(folder) : 0;
        communicator.Barrier();
        const bool is_elsewhere = !std::filesystem::exists(folder / "valid.svm");
        communicator.Barrier();
        if (is_elsewhere && communicator.rank() == communicator.host()) WriteDemo(folder);
        communicator.Barrier();
        Job job = ReadJob(folder / "job.toml", {});
        job.training.fresh = true;
        const World world(communicator, job.world);
        const Metrics valid = RunJob(world, job).valid.value_or(Metrics());
        world.Print(absl::StrFormat("AUC %.4f on %d held-out rows; the planted model allows %.4f",
                                    valid.values.at("auc"), valid.samples, best_auc));
      });
}

int TrainCommand(const Invocation& invocation, const std::filesystem::path& job_file, bool fresh) {
  HandleStopSignals();
  // The job is read before ranks join, since its timeout holds for that too. A rank keeps a mistake
  // in it until they have, so that it is told once.
  Job job;
  std::exception_ptr mistake;
  try {
    job = ReadJob(job_file, invocation.assignments);
  } catch (const Error&) {
    if (!IsStartedAsTask(invocation)) throw;
    mistake = std::current_exception();
  }
  job.training.fresh = fresh;
  const Needs needs{.program = RankProgram::kTrainer,
                    .default_ranks = job.world.device == Device::kCpu ? 1 : GpusOr(1),
                    .timeout_seconds = job.world.timeout_seconds,
                    .log_folder = job.training.output / "logs"};
  const auto train = [&](Communicator& communicator) {
    if (mistake) std::rethrow_exception(mistake);
    RunJob(World(communicator, job.world), job);
  };
  return OnAllRanks(invocation, needs, train, [&] { RequireRereadable({job_file}); });
}

int EvalCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                const std::filesystem::path& file) {
  return WithModel(invocation, model_folder, [&](const World& world, const BuiltInModel& model) {
    world.Print(EvaluateFile(world, model, file).ToJson());
  });
}

int PredictCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                   const std::filesystem::path& file) {
  return WithModel(invocation, model_folder, [&](const World& world, const BuiltInModel& model) {
    PrintPredictions(world, model, file);
  });
}

int InspectCommand(const Invocation& invocation, const std::filesystem::path& path) {
  return RunAlone([&](Communicator& communicator) {
    const World world(communicator, {.device = Device::kCpu});
    Settings settings(path.string());
    for (const std::string& assignment : invocation.assignments) Assign(settings, assignment);
    world.Print(IsSavedState(path) ? DescribeSavedState(path)
                                   : DescribeData(world, path, settings));
  });
}

int GenerateCommand(const std::filesystem::path& model_folder, const GenerateOptions& options) {
  if (!(options.temperature >= 0 && std::isfinite(options.temperature))) {
    throw BadInput("--temperature must be a number of at least 0, not ", options.temperature);
  }
  return RunAlone([&](Communicator& communicator) {
    const World world(communicator);
    const std::filesystem::path folder = ModelFolder(model_folder);
    world.Print(
        LoadModel(world, folder, ReadDescription(folder / "model.json"))->Generate(options));
  });
}

int BenchCommand(const Invocation& invocation, void (*bench)(const World&, const BenchOptions&),
                 const BenchOptions& options) {
  return OnAllRanks(
      invocation, {.default_ranks = options.world.device == Device::kCpu ? 1 : GpusOr(1)},
      [&](Communicator& communicator) { bench(World(communicator, options.world), options); });
}

int DoctorCommand(const Invocation& invocation) {
  bool has_begun = false;
  const int status =
      OnAllRanks(invocation, {.default_ranks = GpusOr(2)}, [&](Communicator& communicator) {
        has_begun = true;
        RunDoctor(communicator);
      });
  if (status == 1 && !has_begun && !IsStartedAsTask(invocation)) {
    std::cout << DescribeThisHost() << "\nall-reduce: failed, for the reason on standard error\n";
  }
  return status;
}

int RunCommand(const Invocation& invocation, const std::vector<std::string>& command) {
  RequireProgram(command.front());
  if (IsStartedAsTask(invocation)) Become(command);
  Launch launch =
      PlanLaunch(invocation, {.program = RankProgram::kAny, .default_ranks = GpusOr(1)});
  launch.command = command;
  return SpawnRanks(launch);
}

}  // namespace lockstep
