#include "launcher/commands.h"

#include <algorithm>
#include <cmath>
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
#include "launcher/scaling/results.h"
#include "launcher/spawn/process.h"
#include "launcher/spawn/spawn.h"
#include "runtime/checkpoint/output_file.h"
#include "runtime/models/feeding.h"
#include "runtime/models/model_store.h"
#include "runtime/report/run_report.h"
#include "runtime/train/host.h"
#include "runtime/train/join.h"
#include "runtime/train/stop_signals.h"

namespace lockstep {
namespace {

int Alone(const std::function<void(const World&)>& program) {
  return RunAlone(
      [&](Communicator& communicator) { program(World(communicator, {.device = Device::kCpu})); });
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
  return Alone([&](const World& world) {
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

int ScalingCommand(const Invocation& invocation, const std::filesystem::path& job_file,
                   ScalingOptions options) {
  if (IsStartedAsTask({.ranks = 1}) && !options.is_rank) {
    return JoinAndRun(std::nullopt, [](Communicator& /*communicator*/) {
      throw BadInput(
          "bench scaling starts its own ranks; run it once, with --hosts or in an allocation, and "
          "not under mpirun or srun");
    });
  }
  Job job = ReadJob(job_file, invocation.assignments);
  options.output = ScalingFolder(options.output, job.training.output);
  if (options.is_rank) {
    return JoinAndRun(job.world.timeout_seconds, [&](Communicator& communicator) {
      PrintMeasurement(communicator, std::move(job), options);
    });
  }

  RequireRereadable({job_file});
  RequireRereadable(job.train_files);
  const Needs needs{
      .default_ranks = job.world.device == Device::kCpu ? UsableCores() : GpusOr(UsableCores()),
      .timeout_seconds = job.world.timeout_seconds,
      .ranks_flag = "--ranks"};
  const std::vector<int> asked = RankCounts(options.ranks, PlanLaunch(invocation, needs).ranks);
  // The largest goes first, and settles the cores of a rank. Efficiency needs one rank too.
  std::vector<int> counts(asked.rbegin(), asked.rend());
  if (counts.back() != 1) counts.push_back(1);
  std::vector<Measurement> repeats;
  for (size_t turn = 0; turn < options.repeats * counts.size(); ++turn) {
    Invocation next = invocation;
    next.ranks = counts[turn % counts.size()];
    next.arguments.insert(next.arguments.begin() + 2, "--as-rank");
    if (turn > 0 || options.cores.has_value()) {
      const int cores = turn > 0 ? repeats[0].cores : options.cores.value_or(1);
      SetDefault("OMP_NUM_THREADS", cores);
      if (!options.cores.has_value())
        next.arguments.insert(next.arguments.begin() + 2, absl::StrCat("--cores=", cores));
    }
    Launch launch = PlanLaunch(next, needs);
    std::string output;
    launch.output = &output;
    CreateFolder(options.output);
    if (const int status = SpawnRanks(launch); status != 0) return status;
    const Profile& profile = repeats.emplace_back(Measurement::FromOutput(output)).profile;
    std::cerr << absl::StrFormat("%d/%d  %s: %.0f samples/s\n", turn + 1,
                                 options.repeats * counts.size(), profile.world,
                                 profile.samples_per_s());
  }

  const ScalingResults results(job_file, job, options, std::move(repeats));
  return Alone([&](const World& world) {
    for (const std::string& warning : results.Warnings()) world.Log(warning);
    world.Print(options.json ? results.AsJsonLines(asked) : results.AsText());
    world.Log("wrote " + results.Write().string());
  });
}

int ReportCommand(const std::filesystem::path& run_folder) {
  return Alone([&](const World& world) { world.Print(WriteRunReport(run_folder).string()); });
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
