#include <algorithm>
#include <functional>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "launcher/commands/commands.h"
#include "launcher/commands/scaling_command.h"
#include "launcher/spawn/daemon_monitor.h"
#include "launcher/spawn/rank_monitor.h"
#include "launcher/start_up.h"
#include "ops/base/error.h"
#include "runtime/job/job_template.h"
#include "runtime/world/join.h"
#include "runtime/world/stop_signals.h"

namespace lockstep {
namespace {

constexpr const char* kVersion = "lockstep 0.1.0";
constexpr int64_t kLongestSample = 1'000'000;

void AddHostOptions(CLI::App& command, Invocation& invocation) {
  CLI::Option* hosts =
      command.add_option("--hosts", invocation.hosts, "Hosts to run on, over ssh, as a:8,b:8");
  command.add_option("--hostfile", invocation.hostfile, "The same from lines of `a slots=8`")
      ->excludes(hosts);
  command
      .add_option("--env", invocation.variables, "Pass this variable on to them; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
}

void AddLaunchOptions(CLI::App& command, Invocation& invocation) {
  command
      .add_option("-n,--ranks", invocation.ranks,
                  "Processes to start; by default one for each GPU, or each slot of the hosts")
      ->check(CLI::Range(1, 1 << 22));
  AddHostOptions(command, invocation);
}

void AddSetOption(CLI::App& command, Invocation& invocation, const std::string& purpose) {
  command.add_option("--set", invocation.assignments, purpose + "; may be repeated")
      ->type_name("TABLE.KEY=VALUE")
      ->allow_extra_args(false);
}

void AddSupervisionOptions(CLI::App& command, Invocation& invocation) {
  command
      .add_option("--max-restarts", invocation.max_restarts,
                  "Start again after a failure, this many times; never after bad input")
      ->check(CLI::Range(0, 1'000'000));
  command
      .add_option("--min-ranks", invocation.min_ranks,
                  "Let a restart go on without failed hosts, down to this many ranks")
      ->check(CLI::Range(1, 1 << 22));
  command.add_option("--log-dir", invocation.log_folder, "A folder for each rank's standard error");
}

void AddBenchOptions(CLI::App& dense, CLI::App& sparse, BenchOptions& options) {
  const auto from_1_to = [](int log2_most) {
    return CLI::Range(int64_t{1}, int64_t{1} << log2_most);
  };
  dense.add_option("--max-bytes", options.largest_bytes, "Sizes double up to this")
      ->check(CLI::Range(int64_t{4}, int64_t{1} << 40))
      ->capture_default_str();
  sparse.add_option("--rows", options.rows, "The table's rows")
      ->check(from_1_to(40))
      ->capture_default_str();
  sparse.add_option("--width", options.width, "The table's columns")
      ->check(from_1_to(20))
      ->capture_default_str();
  sparse
      .add_option("--draws", options.draws, "Ids that each rank draws, with repeats; may be a list")
      ->check(from_1_to(32))
      ->delimiter(',')
      ->capture_default_str();
  for (CLI::App* command : {&dense, &sparse}) {
    command->add_flag("--json", options.json, "Print a JSON object for each result");
    command
        ->add_option_function<std::string>(
            "--device",
            [&](const std::string& name) {
              options.world.device = name == "cpu" ? Device::kCpu : Device::kCuda;
            },
            "By default a GPU if every rank has one")
        ->check(CLI::IsMember({"cpu", "cuda"}));
    command
        ->add_option_function<std::string>(
            "--backend",
            [&](const std::string& name) {
              options.world.backend =
                  name == "mpi" ? CollectiveBackend::kMpi : CollectiveBackend::kNccl;
            },
            "By default NCCL for GPUs")
        ->check(CLI::IsMember({"mpi", "nccl"}));
  }
}

// CLI::Range lets NaN through.
CLI::Validator Between(double least, double most) {
  const auto check = [=](const std::string& text) {
    double value = 0;
    const bool is_good = absl::SimpleAtod(text, &value) && value >= least && value <= most;
    return is_good ? "" : absl::StrCat(text, " is not a number from ", least, " to ", most);
  };
  return {check, ""};
}

void AddScalingOptions(CLI::App& command, ScalingOptions& options) {
  command.add_option_function<std::string>(
      "--ranks", [&](const std::string& list) { options.ranks = list; },
      "Numbers of ranks, as 1,2,4; by default they double up to the GPUs, slots or cores");
  command.add_flag("--weak", options.weak, "Give each rank the job's whole batch size");
  command.add_flag("--json", options.json, "Print a JSON object for each number of ranks");
  command.add_option("--repeats", options.repeats, "Launches for each number of ranks")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  command
      .add_option("--seconds", options.seconds,
                  "Time to measure in each, after half as long to warm up")
      ->check(Between(0, 3600))
      ->capture_default_str();
  command
      .add_option("--cores", options.cores,
                  "For each rank; by default its share with the most ranks")
      ->check(CLI::Range(1, 4096));
  command
      .add_option("--bandwidth", options.gigabits,
                  "Project to a network of this many Gbit/s a rank")
      ->check(Between(0.001, 1e6));
  command.add_option("--latency", options.microseconds, "And of this many microseconds a message")
      ->check(Between(0, 1e6));
  command.add_option("--output", options.output,
                     "A folder for the results; by default the job's, with -scaling added");
  command.add_flag("--as-rank", options.is_rank)->group("");
}

int Dispatch(int argc, char** argv) {
  Invocation invocation{.arguments = {argv + 1, argv + argc}};
  std::string job_file;
  bool fresh = false;
  std::string model_folder;
  std::string data_file;
  std::vector<std::string> program;
  std::function<int()> chosen;

  CLI::App app(
      "Lockstep trains one model on many processes: one for each GPU, or several on a CPU.",
      "lockstep");
  app.set_version_flag("--version", kVersion);
  app.footer(
      "Start with `lockstep demo`. Exit status: 0 finished, 2 bad usage or input, 75 stopped "
      "by a signal after saving, 1 anything else.");
  app.require_subcommand(0, 1);
  const auto add_command = [&](CLI::App& parent, const std::string& name,
                               const std::string& summary, const std::string& example,
                               const std::function<int()>& command) {
    CLI::App* subcommand =
        parent.add_subcommand(name, summary)->footer("Example: lockstep " + example);
    AddLaunchOptions(*subcommand, invocation);
    subcommand->callback([&chosen, command] { chosen = command; });
    return subcommand;
  };

  add_command(app, "demo", "Train on a synthetic click log, under runs/demo", "demo -n 2",
              [&] { return DemoCommand(invocation); });

  std::string kind;
  std::string new_job_file = "job.toml";
  CLI::App* init =
      app.add_subcommand("init", "Write a commented job file for a kind of model")
          ->footer("Example: lockstep init lstm_classifier reviews.toml")
          ->callback([&] { chosen = [&] { return InitCommand(kind, new_job_file); }; });
  init->add_option("KIND", kind, "The model")->required()->check(CLI::IsMember(TemplateKinds()));
  init->add_option("FILE", new_job_file, "A new file, or - for standard output")
      ->capture_default_str();

  CLI::App* train = add_command(app, "train", "Train what a job file describes, or resume it",
                                "train job.toml -n 4 --set train.epochs=5",
                                [&] { return TrainCommand(invocation, job_file, fresh); });
  train->add_option("JOB", job_file, "A TOML job file")->required();
  AddSetOption(*train, invocation, "Override a key of the job file");
  train->add_flag("--fresh", fresh, "Set the old run aside and start over");
  AddSupervisionOptions(*train, invocation);

  std::vector<std::string> keep;
  std::optional<int64_t> top;
  RecommendOptions recommending;
  CLI::App* eval = add_command(
      app, "eval", "Print a model's metrics on a file, as JSON",
      "eval runs/demo/model runs/demo/valid.svm",
      [&] { return EvalCommand(invocation, model_folder, data_file, recommending.exclude); });
  CLI::App* predict =
      add_command(app, "predict", "Print a prediction for each row of a file, as CSV",
                  "predict runs/demo/model runs/demo/valid.svm",
                  [&] { return PredictCommand(invocation, model_folder, data_file, keep, top); });
  predict->add_option("--keep", keep, "Copy these columns of the file in front of the prediction")
      ->type_name("COLUMN,...")
      ->delimiter(',')
      ->allow_extra_args(false);
  predict->add_option("--top", top, "Print the K likeliest classes, each with its probability")
      ->type_name("K")
      ->check(CLI::Range(1, 1 << 30));
  CLI::App* recommend = add_command(
      app, "recommend", "Print the best items for each row of a file of users, as CSV",
      "recommend runs/movies users.csv --top 10 --exclude train.csv",
      [&] { return RecommendCommand(invocation, model_folder, data_file, recommending); });
  recommend->add_option("--top", recommending.top, "The number of items for each user")
      ->type_name("K")
      ->check(CLI::Range(1, 1 << 30))
      ->capture_default_str();
  for (CLI::App* command : {eval, recommend}) {
    command
        ->add_option("--exclude", recommending.exclude,
                     "For two_tower: leave out the pairs in this file; may be repeated")
        ->type_name("FILE")
        ->allow_extra_args(false);
  }
  CLI::App* embed =
      add_command(app, "embed", "Print the vector of each row of a file of users, as CSV",
                  "embed runs/movies users.csv",
                  [&] { return EmbedCommand(invocation, model_folder, data_file); });
  for (CLI::App* command : {eval, predict, recommend, embed}) {
    command->add_option("MODEL_DIR", model_folder, "The `model` folder that training wrote")
        ->required();
    command->add_option("FILE", data_file, "A file, folder or glob of data like the training data")
        ->required();
    AddSetOption(*command, invocation, "Say how to read the file, as in data.encoding=latin1");
  }

  CLI::App* inspect =
      app.add_subcommand(
             "inspect",
             "Describe a data file and print a job for it, or describe a model or checkpoint")
          ->footer("Example: lockstep inspect clicks.tsv > job.toml")
          ->callback([&] { chosen = [&] { return InspectCommand(invocation, data_file); }; });
  inspect
      ->add_option("FILE", data_file,
                   "A file, folder or glob of data, or a run, model or checkpoint")
      ->required();
  AddSetOption(*inspect, invocation, "Settle a key of the job, as in data.label_column=sold");

  GenerateOptions sampling;
  CLI::App* generate =
      app.add_subcommand("generate", "Print text sampled from a language model")
          ->footer("Example: lockstep generate runs/plays/model --prompt ROMEO: --temperature 0.8")
          ->callback([&] { chosen = [&] { return GenerateCommand(model_folder, sampling); }; });
  generate->add_option("MODEL_DIR", model_folder, "The `model` folder that training wrote")
      ->required();
  generate->add_option("--prompt", sampling.prompt, "The text to continue");
  generate->add_option("--length", sampling.length, "Tokens to add")
      ->check(CLI::Range(int64_t{0}, kLongestSample))
      ->capture_default_str();
  generate
      ->add_option("--temperature", sampling.temperature,
                   "Lower is more predictable; 0 takes the likeliest token")
      ->capture_default_str();
  generate->add_option("--seed", sampling.seed, "The same seed gives the same text")
      ->capture_default_str();

  BenchOptions timing;
  CLI::App& bench = *app.add_subcommand("bench", "Time a collective, or how a job scales")
                         ->footer("Example: lockstep bench scaling job.toml --ranks 1,2")
                         ->require_subcommand(1);
  AddBenchOptions(
      *add_command(bench, "allreduce", "Time the dense all-reduce beside the bare library's",
                   "bench allreduce -n 2",
                   [&] { return BenchCommand(invocation, BenchAllReduce, timing); }),
      *add_command(bench, "sparse", "Time each sparse all-reduce algorithm",
                   "bench sparse -n 2 --draws 65536",
                   [&] { return BenchCommand(invocation, BenchSparse, timing); }),
      timing);

  ScalingOptions sweep;
  CLI::App* scaling =
      bench
          .add_subcommand("scaling",
                          "Time a job on several numbers of ranks, and say what holds it back")
          ->footer("Example: lockstep bench scaling job.toml --ranks 1,2,4 --bandwidth 100")
          ->callback([&] { chosen = [&] { return ScalingCommand(invocation, job_file, sweep); }; });
  scaling->add_option("JOB", job_file, "A TOML job file")->required();
  AddScalingOptions(*scaling, sweep);
  AddSetOption(*scaling, invocation, "Override a key of the job file");
  AddHostOptions(*scaling, invocation);

  std::vector<std::string> run_folders;
  std::string comparison;
  CLI::App* report =
      app.add_subcommand("report", "Draw a run's report.html again, or compare several runs")
          ->footer("Example: lockstep report runs/small runs/large")
          ->callback([&] {
            chosen = [&] {
              return ReportCommand({run_folders.begin(), run_folders.end()}, comparison);
            };
          });
  report->add_option("DIR", run_folders, "Each job's train.output")->required();
  report->add_option("--output", comparison,
                     "The page that compares runs; comparison.html by default");

  add_command(app, "doctor", "List the devices, libraries and networks, and try an all-reduce",
              "doctor --hosts a:8,b:8", [&] { return DoctorCommand(invocation); });

  CLI::App* run = add_command(app, "run", "Start any program on several ranks",
                              "run -n 4 -- ./my_program --its-flag",
                              [&] { return RunCommand(invocation, program); });
  AddSupervisionOptions(*run, invocation);
  CLI::Option* program_option =
      run->add_option("PROGRAM", program, "The program and its arguments, after --");
  // CLI11 would take an argument in brackets for a list, so it never sees what follows "--".
  char** const end = argv + argc;
  char** const dashes =
      argc > 1 && argv[1] == run->get_name() ? std::find(argv, end, std::string_view("--")) : end;
  program_option->required(end - dashes < 2);

  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    throw BadInput(absl::StripPrefix(error.what(), "lockstep: "), "; see lockstep --help");
  }
  if (dashes != end) program.insert(program.end(), dashes + 1, end);
  if (chosen) return chosen();
  std::cerr << app.help();
  return 2;
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  lockstep::UndoStartUp();
  lockstep::StopWithParentIfAsked();
  int status = 0;
  const int failure = lockstep::ExitStatusOf([&] {
    const std::string_view command = argc > 1 ? argv[1] : "";
    if (command == lockstep::kRankMonitorCommand) {
      status = lockstep::MonitorRank({argv + 2, argv + argc});
    } else if (command == lockstep::kDaemonMonitorCommand) {
      status = lockstep::MonitorDaemon({argv + 2, argv + argc});
    } else if (command == lockstep::kDaemonShieldCommand) {
      lockstep::ShieldDaemon({argv + 2, argv + argc});
    } else {
      if (command == "train" || command == "demo") lockstep::HandleStopSignals();
      lockstep::UnblockStopSignals();
      status = lockstep::Dispatch(argc, argv);
    }
  });
  return failure != 0 ? failure : status;
}
