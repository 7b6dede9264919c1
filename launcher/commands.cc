#include "launcher/commands.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/strings/str_format.h"
#include "launcher/demo.h"
#include "launcher/job.h"
#include "launcher/process.h"
#include "launcher/spawn.h"
#include "runtime/data/line_reader.h"
#include "runtime/train/host.h"
#include "runtime/train/join.h"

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

// Runs `program` on every rank: in the job that started this process, in this process alone, or in
// new ones. `default_ranks` may also check the input, so that a mistake costs no launch.
int OnAllRanks(const Invocation& invocation, const std::function<int()>& default_ranks,
               const std::function<void(Communicator&)>& program) {
  if (IsStartedAsTask(invocation)) {
    return JoinAndRun([&](Communicator& communicator) {
      if (invocation.ranks.has_value() && *invocation.ranks != communicator.size()) {
        throw BadInput("-n ", *invocation.ranks,
                       " was given, but the launcher that started lockstep made ",
                       communicator.size(), " ranks; leave -n out");
      }
      program(communicator);
    });
  }
  if (invocation.ranks == 1) return RunAlone(program);
  const int ranks = invocation.ranks.value_or(default_ranks());
  if (ranks == 1) return RunAlone(program);
  std::vector<std::string> command = invocation.arguments;
  command.insert(command.begin(), OwnExecutable());
  return SpawnRanks(ranks, command, RankProgram::kLockstep);
}

int WithModelAndData(
    const Invocation& invocation, const std::filesystem::path& model_folder,
    const std::filesystem::path& file, bool with_labels,
    const std::function<void(const World&, const BuiltInModel&, const Dataset&)>& use) {
  return OnAllRanks(
      invocation, [] { return GpusOr(1); },
      [&](Communicator& communicator) {
        if (communicator.size() > 1) RequireRereadable({file});
        // Only results on the host are exchanged, so NCCL would be started for nothing.
        const World world(communicator, {.backend = CollectiveBackend::kMpi});
        const std::unique_ptr<BuiltInModel> model = LoadModel(world, model_folder);
        use(world, *model, *model->ReadData(world, {file}, with_labels));
      });
}

}  // namespace

int DemoCommand(const Invocation& invocation) {
  return OnAllRanks(
      invocation, [] { return GpusOr(2); },
      [](Communicator& communicator) {
        const std::filesystem::path folder = "runs/demo";
        const double best_auc = communicator.rank() == 0 ? WriteDemo(folder) : 0;
        communicator.Barrier();
        const Job job = ReadJob(folder / "job.toml", {});
        const World world(communicator, job.world);
        const Metrics valid = RunJob(world, job).valid.value_or(Metrics());
        world.Print(absl::StrFormat("AUC %.4f on %d held-out rows; the planted model allows %.4f",
                                    valid.values.at("auc"), valid.samples, best_auc));
      });
}

int TrainCommand(const Invocation& invocation, const std::filesystem::path& job_file,
                 const std::vector<std::string>& assignments) {
  const auto default_ranks = [&] {
    RequireRereadable({job_file});
    return ReadJob(job_file, assignments).world.device == Device::kCpu ? 1 : GpusOr(1);
  };
  return OnAllRanks(invocation, default_ranks, [&](Communicator& communicator) {
    const Job job = ReadJob(job_file, assignments);
    RunJob(World(communicator, job.world), job);
  });
}

int EvalCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                const std::filesystem::path& file) {
  return WithModelAndData(invocation, model_folder, file, /*with_labels=*/true,
                          [](const World& world, const BuiltInModel& model, const Dataset& data) {
                            world.Print(model.Evaluate(world, data).ToJson());
                          });
}

int PredictCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                   const std::filesystem::path& file) {
  return WithModelAndData(invocation, model_folder, file, /*with_labels=*/false,
                          [](const World& world, const BuiltInModel& model, const Dataset& data) {
                            model.PrintPredictions(world, data);
                          });
}

int GenerateCommand(const std::filesystem::path& model_folder, const GenerateOptions& options) {
  if (!(options.temperature >= 0 && std::isfinite(options.temperature))) {
    throw BadInput("--temperature must be a number of at least 0, not ", options.temperature);
  }
  return RunAlone([&](Communicator& communicator) {
    const World world(communicator);
    world.Print(LoadModel(world, model_folder)->Generate(options));
  });
}

int BenchCommand(const Invocation& invocation, void (*bench)(const World&, const BenchOptions&),
                 const BenchOptions& options) {
  return OnAllRanks(
      invocation, [&] { return options.world.device == Device::kCpu ? 1 : GpusOr(1); },
      [&](Communicator& communicator) { bench(World(communicator, options.world), options); });
}

int RunCommand(const Invocation& invocation, const std::vector<std::string>& command) {
  RequireProgram(command.front());
  if (IsStartedAsTask(invocation)) Become(command);
  return SpawnRanks(invocation.ranks.value_or(GpusOr(1)), command, RankProgram::kAny);
}

}  // namespace lockstep
