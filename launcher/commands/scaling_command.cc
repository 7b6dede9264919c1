#include "launcher/commands/scaling_command.h"

#include <cstdlib>
#include <iostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "launcher/bench/results.h"
#include "launcher/spawn/process.h"
#include "runtime/io/output_file.h"
#include "runtime/job/job.h"
#include "runtime/world/host.h"
#include "runtime/world/join.h"

namespace lockstep {
namespace {

// Launches the job at each of the rank `counts`, interleaving the repeats so that drift affects
// them equally. Returns the exit status of the first launch that fails, or 0.
int MeasureInTurns(Invocation invocation, const Needs& needs, const ScalingOptions& options,
                   const std::vector<int>& counts, std::vector<Measurement>& repeats) {
  const auto add_flag = [&](const std::string& flag) {
    invocation.arguments.insert(invocation.arguments.begin() + 2, flag);
  };
  add_flag("--as-rank");
  bool knows_cores = options.cores.has_value();
  if (options.cores.has_value()) setenv("OMP_NUM_THREADS", absl::StrCat(*options.cores).c_str(), 1);
  const size_t launches = options.repeats * counts.size();
  while (repeats.size() < launches) {
    invocation.ranks = counts[repeats.size() % counts.size()];
    Launch launch = PlanLaunch(invocation, needs);
    std::string output;
    launch.output = &output;
    CreateFolder(options.output);
    if (const int status = SpawnRanks(launch); status != 0) return status;
    const Measurement found = Measurement::FromOutput(output);
    if (!std::exchange(knows_cores, true)) {
      SetDefault("OMP_NUM_THREADS", found.cores);
      add_flag(absl::StrCat("--cores=", found.cores));
      if (found.some_have_more_cores) continue;
    }
    repeats.push_back(found);
    std::cerr << absl::StrFormat("%d/%d  %s: %.0f samples/s\n", repeats.size(), launches,
                                 found.profile.world, found.profile.samples_per_s());
  }
  return 0;
}

}  // namespace

int ScalingCommand(const Invocation& invocation, const std::filesystem::path& job_file,
                   ScalingOptions options) {
  if (IsStartedAsTask({.ranks = 1}) && !options.is_rank) {
    return JoinAndRun(std::nullopt, [](Communicator& /*communicator*/) {
      throw BadInput(
          "bench scaling starts its own ranks; run it once, with --hosts or in an allocation, and "
          "not under mpirun or srun");
    });
  }
  // A measurement resumes no run.
  Job job = ReadJob(job_file, invocation.assignments, /*fresh=*/true);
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
  // The largest count goes first, since it settles how many cores each rank gets. One rank is
  // always measured, as the baseline for efficiency.
  std::vector<int> counts(asked.rbegin(), asked.rend());
  if (counts.back() != 1) counts.push_back(1);
  std::vector<Measurement> repeats;
  if (const int status = MeasureInTurns(invocation, needs, options, counts, repeats); status != 0)
    return status;

  const ScalingResults results(job_file, job, options, std::move(repeats));
  return OnThisCpu([&](const World& world) {
    for (const std::string& warning : results.Warnings()) world.Log(warning);
    world.Print(options.json ? results.AsJsonLines(asked) : results.AsText());
    world.Log("wrote " + results.Write().string());
  });
}

}  // namespace lockstep
