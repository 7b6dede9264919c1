#include "launcher/bench/measurement.h"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "comm/group/job_control.h"
#include "comm/group/plain_collectives.h"
#include "nlohmann/json.hpp"
#include "ops/base/stopwatch.h"
#include "ops/device/stream.h"
#include "runtime/nn/parameters.h"
#include "runtime/train/preflight.h"
#include "runtime/train/table_fetching.h"
#include "runtime/train/trainer.h"
#include "runtime/world/placement.h"

namespace lockstep {
namespace {

constexpr std::string_view kLineStart = "measured: ";

double MedianAllReduce(const World& world, int64_t elements, int calls) {
  const Tensor tensor = Tensor::Zeros({elements}, {.device = world.device()});
  std::vector<double> seconds(calls);
  Stopwatch stopwatch;
  for (double& call : seconds) {
    world.communicator().AllReduce(tensor);
    Synchronize(world.device());
    call = stopwatch.Lap();
  }
  std::ranges::sort(seconds);
  return seconds[calls / 2];
}

Link MeasureLink(const World& world) {
  constexpr int64_t kElements = 1 << 20;
  if (world.size() == 1) return {};
  const double bytes = 2.0 * sizeof(float) * kElements * (world.size() - 1) / world.size();
  return {bytes / MedianAllReduce(world, kElements, 7),
          MedianAllReduce(world, 1, 51) / MessagesInARow(world.size())};
}

double BucketBytes(const ReadyJob& job) {
  double bytes = 0;
  for (const Parameter& parameter : ParametersOf(job.module, job.options.freeze)) {
    if (!parameter.is_table && !parameter.frozen)
      bytes += static_cast<double>(parameter.values().byte_size());
  }
  return bytes;
}

// Trains for half of `seconds` to warm up, and then times as many steps as fit. It writes nothing.
Profile TimeSteps(const World& world, const ReadyJob& job, double seconds) {
  TrainOptions options = job.options;
  options.epochs.reset();
  options.max_steps = std::numeric_limits<int64_t>::max();
  options.validate = nullptr;
  options.keep = Keep::kLast;
  options.patience.reset();
  options.output.clear();
  options.show_progress = false;
  options.trace_steps = 0;

  constexpr int64_t kFewestSteps = 3;
  Trainer trainer(world, job.module, options);
  bool is_warm = false;
  int64_t begin = 0;
  int64_t next_look = kFewestSteps;
  Stopwatch stopwatch;
  for (const Batch& batch : trainer.Batches(*job.data)) {
    const int64_t step = trainer.Step(batch, job.loss).number;
    if (step < next_look) continue;
    // All ranks follow rank 0's clock. Sharing it is a collective, so they do that only a few
    // times.
    const double spent = AllGatherStructs<double>(world.communicator(), {stopwatch.seconds()})[0];
    const double limit = is_warm ? seconds : seconds / 2;
    if (spent < limit) {
      const double more = static_cast<double>(step - begin) * std::min(limit / spent - 1, 3.0);
      next_look = step + 1 + static_cast<int64_t>(more);
      continue;
    }
    Profile profile = trainer.TakeProfile();
    if (std::exchange(is_warm, true)) return profile;
    begin = step;
    next_look = step + kFewestSteps;
    stopwatch.Lap();
  }
  return trainer.TakeProfile();
}

void AddSharding(const World& world, const ReadyJob& job, bool weak, Measurement& found) {
  const TrainOptions& options = job.options;
  found.shards_optimizer =
      ShardsOptimizer(ParametersToTrain(job.module, options), options, world.size());
  const auto bytes = [&](int64_t samples, int ranks) {
    return static_cast<double>(options.accumulate) *
           ShardedBytesOfStep(job.module, *job.data, samples, ranks,
                              options.exchange.table_exchange);
  };
  found.owned_row_bytes = bytes(options.batch_size, 1) / world.size();
  const auto add = [&](int ranks) {
    found.sharded_bytes[ranks] =
        bytes(DivideRoundingUp(options.batch_size, weak ? world.size() : ranks), ranks);
  };
  add(world.size());
  for (int ranks = 2; ranks <= kMostProjectedRanks; ranks *= 2) add(ranks);
}

void AddPlacement(Communicator& communicator, const WorldOptions& options, Measurement& found) {
  struct Seat {
    int64_t cores, shares_core, shares_gpu;
  };
  const Placement mine = FindPlacement(communicator, options);
  found.cores = mine.cores;
  for (const Seat& seat : AllGatherStructs<Seat>(
           communicator,
           {{mine.cores, omp_get_max_threads() > mine.own_cores, mine.seat.turn.has_value()}})) {
    found.some_have_more_cores = found.some_have_more_cores || seat.cores != mine.cores;
    found.cores = std::min(found.cores, static_cast<int>(seat.cores));
    found.shares_core = found.shares_core || seat.shares_core != 0;
    found.shares_gpu = found.shares_gpu || seat.shares_gpu != 0;
  }
}

}  // namespace

double MessagesInARow(int ranks) { return 2 * std::ceil(std::log2(ranks)); }

std::string Measurement::ToLine() const {
  return absl::StrCat(kLineStart,
                      nlohmann::ordered_json{profile, cores, shares_core, shares_gpu, bucket_bytes,
                                             link.bytes_per_s, link.latency, some_have_more_cores,
                                             shards_optimizer, owned_row_bytes, sharded_bytes}
                          .dump());
}

Measurement Measurement::FromOutput(std::string_view output) {
  const size_t start = output.rfind(kLineStart);
  if (start == std::string_view::npos) throw Failure("the ranks ended without a measurement");
  output.remove_prefix(start + kLineStart.size());
  const auto json = nlohmann::ordered_json::parse(output.substr(0, output.find('\n')));
  return {json.at(0), json.at(1), json.at(2), json.at(3), json.at(4), {json.at(5), json.at(6)},
          json.at(7), json.at(8), json.at(9), json.at(10)};
}

void PrintMeasurement(Communicator& communicator, Job job, const ScalingOptions& options) {
  job.world.cores = options.cores;
  job.valid_files.clear();
  job.training.output = options.output;
  const World world(communicator, job.world);
  const TimeoutScope timeout(communicator, TimeoutPolicy::kLong);
  ReadyJob ready = PrepareJob(world, job);
  if (options.weak) {
    if (ready.options.batch_size > ready.data->size() / world.size()) {
      throw BadInput("--weak gives each of ", world.size(), " ranks a batch of ",
                     ready.options.batch_size, ", and there are only ", ready.data->size(),
                     " samples");
    }
    ready.options.batch_size *= world.size();
  }
  Measurement found{.profile = TimeSteps(world, ready, options.seconds),
                    .bucket_bytes = BucketBytes(ready),
                    .link = MeasureLink(world)};
  if (world.rank() == 0) AddSharding(world, ready, options.weak, found);
  AddPlacement(communicator, job.world, found);
  world.Print(found.ToLine());
}

}  // namespace lockstep
