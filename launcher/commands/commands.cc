#include "launcher/commands/commands.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <functional>
#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "launcher/commands/demo.h"
#include "launcher/doctor/doctor.h"
#include "launcher/inspect/inspect.h"
#include "launcher/spawn/process.h"
#include "launcher/spawn/spawn.h"
#include "runtime/checkpoint/run_folder.h"
#include "runtime/ingest/numbers.h"
#include "runtime/ingest/text/csv_reader.h"
#include "runtime/io/output_file.h"
#include "runtime/job/feeding.h"
#include "runtime/job/job.h"
#include "runtime/job/job_file.h"
#include "runtime/job/job_template.h"
#include "runtime/job/model_store.h"
#include "runtime/job/recommend.h"
#include "runtime/observe/comparison.h"
#include "runtime/observe/run_report.h"
#include "runtime/train/preflight.h"
#include "runtime/world/host.h"
#include "runtime/world/join.h"

namespace lockstep {
namespace {

int WithModel(const Invocation& invocation, const std::filesystem::path& folder,
              const std::function<void(const World&, const BuiltInModel&)>& use) {
  return OnAllRanks(invocation, {.default_ranks = GpusOr(1)}, [&](Communicator& communicator) {
    // Little but results on the host is exchanged, so NCCL is not worth starting.
    const World world(communicator, {.backend = CollectiveBackend::kMpi});
    const BuiltInModel model = LoadModel(world, folder, invocation.assignments, TableLayout::kAuto);
    if (const std::string& encoding = model.featurizer->data_options().encoding;
        !encoding.empty() && invocation.assignments.empty())
      world.Log(absl::StrCat("reading as ", encoding, ", the model's data.encoding"));
    use(world, model);
  });
}

// Six digits of the network's output, and as many more as the target's offset takes.
std::string AsCsvNumber(double value, const TargetUnits& units) {
  const double output = std::max(units.scale, std::abs(value - units.offset));
  const double more =
      std::abs(value) > output ? std::ceil(std::log10(std::abs(value) / output)) : 0;
  return absl::StrFormat("%.*g", 6 + static_cast<int>(std::min(more, 11.0)), value);
}

std::string AsCsvLine(const Prediction& prediction, const TargetUnits& units) {
  if (prediction.value.has_value()) return AsCsvNumber(*prediction.value, units) + ",";
  if (!prediction.probability.has_value()) return ",";
  return absl::StrFormat("%s,%.6g", AsCsvCell(prediction.label), *prediction.probability);
}

std::string CsvHeader(const PredictOptions& options) {
  std::string header;
  for (const std::string& name : options.keep) absl::StrAppend(&header, AsCsvCell(name), ",");
  header += "prediction,probability";
  for (int64_t place = 2; place <= options.top.value_or(1); ++place)
    absl::StrAppend(&header, ",prediction_", place, ",probability_", place);
  return header;
}

// Prints and empties `text`, whose lines each end in a line break.
void PrintLines(const World& world, std::string& text) {
  if (text.empty()) return;
  text.pop_back();
  world.Print(std::exchange(text, {}));
}

}  // namespace

int DemoCommand(const Invocation& invocation) {
  const std::filesystem::path folder = "runs/demo";
  return OnAllRanks(
      invocation,
      {.program = RankProgram::kTrainer, .default_ranks = GpusOr(2), .run_folder = folder},
      [&](Communicator& communicator) {
        const double best_auc = communicator.rank() == 0 ? WriteDemo(folder) : 0;
        communicator.Barrier();
        const bool is_elsewhere = !std::filesystem::exists(folder / "valid.svm");
        communicator.Barrier();
        if (is_elsewhere && communicator.rank() == communicator.host()) WriteDemo(folder);
        communicator.Barrier();
        const Job job = ReadJob(folder / "job.toml", {}, /*fresh=*/true);
        const World world(communicator, job.world);
        const Metrics valid = RunJob(world, job).kept_valid.value_or(Metrics());
        world.Print(absl::StrFormat("AUC %.4f on %d held-out rows; the planted model allows %.4f",
                                    valid.values.at("auc"), valid.samples, best_auc));
      });
}

int TrainCommand(const Invocation& invocation, const std::filesystem::path& job_file, bool fresh) {
  // The job is read before the ranks connect, since its timeout also applies to connecting. A rank
  // holds back an error in the job until they have, so that only one rank prints it.
  Job job;
  std::exception_ptr mistake;
  try {
    job = ReadJob(job_file, invocation.assignments, fresh);
  } catch (const Error&) {
    if (!IsStartedAsTask(invocation, RankProgram::kTrainer)) throw;
    mistake = std::current_exception();
  }
  const Needs needs{.program = RankProgram::kTrainer,
                    .default_ranks = job.world.device == Device::kCpu ? 1 : GpusOr(1),
                    .timeout_seconds = job.world.timeout_seconds,
                    .log_folder = job.training.output / "logs",
                    .run_folder = job.training.output,
                    .logical_ranks = static_cast<int>(job.training.logical_ranks)};
  const auto train = [&](Communicator& communicator) {
    if (mistake) std::rethrow_exception(mistake);
    RunJob(World(communicator, job.world), job);
  };
  bool has_spawned = false;
  const int status = OnAllRanks(invocation, needs, train, [&] {
    RequireRereadable({job_file});
    RequireSameBitsPossible(job.training, PlanLaunch(invocation, needs).ranks);
    has_spawned = true;
  });
  // Ranks that were killed wrote no report, so the launcher writes it.
  if (has_spawned && status == 1 && MayDrawReport(RunPaths{job.training.output}))
    ExitStatusOf([&] { WriteRunReport(job.training.output); });
  return status;
}

int EvalCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                const std::filesystem::path& file, const Files& exclude) {
  return WithModel(invocation, model_folder, [&](const World& world, const BuiltInModel& model) {
    world.Print(EvaluateAny(world, model, file, InputsOf(exclude)).ToJson());
  });
}

int PredictCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                   const std::filesystem::path& file, const std::vector<std::string>& keep,
                   std::optional<int64_t> top) {
  return WithModel(invocation, model_folder, [&](const World& world, const BuiltInModel& model) {
    PredictOptions options{.top = ClassesToPredict(model, top)};
    for (const std::string& name : keep) options.keep.emplace_back(Trimmed(name));
    const auto width = static_cast<size_t>(options.top.value_or(1));
    // The header waits for the first rows, so that a file that is refused prints nothing.
    std::vector<std::string> lines = {CsvHeader(options)};
    const auto print = [&](const std::vector<Prediction>& predictions, const Names& kept) {
      if (world.rank() != 0) return;
      for (size_t row = 0; row < predictions.size() / width; ++row) {
        std::string& line = lines.emplace_back();
        for (size_t i = 0; i < keep.size(); ++i)
          absl::StrAppend(&line, AsCsvCell(kept.at(row * keep.size() + i)), ",");
        for (size_t i = 0; i < width; ++i)
          absl::StrAppend(&line, i > 0 ? "," : "",
                          AsCsvLine(predictions[row * width + i], model.network.units));
      }
      if (!lines.empty()) world.Print(absl::StrJoin(std::exchange(lines, {}), "\n"));
    };
    PredictFile(world, model, file, options, print);
  });
}

int RecommendCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                     const std::filesystem::path& file, const RecommendOptions& options) {
  return WithModel(invocation, model_folder, [&](const World& world, const BuiltInModel& model) {
    // The header waits for the first rows, so that a file that is refused prints nothing.
    std::string text = "row,rank,item,score\n";
    RecommendForFile(world, model, file, options.top, InputsOf(options.exclude),
                     [&](std::span<const Recommendation> lines) {
                       if (world.rank() != 0) return;
                       for (const auto& [row, rank, item, score] : lines)
                         absl::StrAppend(&text, row, ",", rank, ",", AsCsvCell(item), ",", score,
                                         "\n");
                       PrintLines(world, text);
                     });
  });
}

int EmbedCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                 const std::filesystem::path& file) {
  return WithModel(invocation, model_folder, [&](const World& world, const BuiltInModel& model) {
    bool has_header = false;
    EmbedFile(world, model, file, [&](std::span<const int64_t> rows, const Tensor& vectors) {
      if (world.rank() != 0) return;
      std::string text;
      if (!std::exchange(has_header, true)) {
        text = "row";
        for (int64_t i = 0; i < vectors.size(1); ++i) absl::StrAppend(&text, ",v", i);
        text += "\n";
      }
      for (const float* value = vectors.data<float>(); const int64_t row : rows) {
        absl::StrAppend(&text, row);
        for (int64_t i = 0; i < vectors.size(1); ++i)
          absl::StrAppendFormat(&text, ",%.9g", *value++);
        text += "\n";
      }
      PrintLines(world, text);
    });
  });
}

int InspectCommand(const Invocation& invocation, const std::filesystem::path& path) {
  return OnThisCpu([&](const World& world) {
    Settings settings(path.string());
    for (const std::string& assignment : invocation.assignments) Assign(settings, assignment);
    world.Print(IsSavedState(path) ? DescribeSavedState(path)
                                   : DescribeData(world, path, settings));
  });
}

int GenerateCommand(const std::filesystem::path& model_folder, const GenerateOptions& options) {
  return RunAlone([&](Communicator& communicator) {
    const World world(communicator);
    world.Print(TrainedModel(world, model_folder).Generate(options));
  });
}

int BenchCommand(const Invocation& invocation, void (*bench)(const World&, const BenchOptions&),
                 const BenchOptions& options) {
  return OnAllRanks(
      invocation, {.default_ranks = options.world.device == Device::kCpu ? 1 : GpusOr(1)},
      [&](Communicator& communicator) { bench(World(communicator, options.world), options); });
}

int InitCommand(const std::string& kind, const std::filesystem::path& job_file) {
  return OnThisCpu([&](const World& world) {
    if (job_file == "-") return world.Print(JobTemplate(kind));
    // An empty file may be overwritten: the shell has just made it for `lockstep init > job.toml`.
    if (std::filesystem::exists(job_file) && !std::filesystem::is_empty(job_file))
      throw BadInput(job_file.string(), " exists already; name another file, as in `lockstep init ",
                     kind, " new.toml`");
    WriteFile(job_file, JobTemplate(kind) + "\n");
    world.Log(absl::StrCat("wrote ", job_file.string(),
                           "; set data.train in it, and run `lockstep train` on it"));
  });
}

int ReportCommand(const std::vector<std::filesystem::path>& run_folders,
                  const std::filesystem::path& output) {
  return OnThisCpu([&](const World& world) {
    if (run_folders.size() == 1 && output.empty())
      return world.Print(WriteRunReport(run_folders[0]).string());
    const std::filesystem::path page = output.empty() ? "comparison.html" : output;
    WriteComparison(run_folders, page);
    world.Print(page.string());
  });
}

int DoctorCommand(const Invocation& invocation) {
  // In a Slurm batch script, the doctor checks the whole allocation.
  const TaskLaunch around = DetectLaunch();
  const int ranks = around.is_batch_script && around.tasks > 1 ? around.tasks : GpusOr(2);
  bool has_begun = false;
  const int status =
      OnAllRanks(invocation, {.default_ranks = ranks}, [&](Communicator& communicator) {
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
  if (IsStartedAsTask(invocation, RankProgram::kAny)) Become(command);
  Launch launch =
      PlanLaunch(invocation, {.program = RankProgram::kAny, .default_ranks = GpusOr(1)});
  launch.command = command;
  return SpawnRanks(launch);
}

}  // namespace lockstep
