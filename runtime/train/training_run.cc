#include "runtime/train/training_run.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "comm/group/job_control.h"
#include "ops/device/precision_scope.h"
#include "ops/primitives/fixed_order.h"
#include "runtime/checkpoint/weights_fingerprint.h"
#include "runtime/train/divergence.h"
#include "runtime/train/flush_subnormals.h"
#include "runtime/train/table_fetching.h"

namespace lockstep {
namespace {

// How often a CPU reads the step statistics. A GPU would have to wait, so it reads them only to
// log.
constexpr int64_t kStepsBetweenReads = 16;

}  // namespace

TrainingRun::TrainingRun(const World& world, const Module& model, const Dataset& data,
                         const TrainOptions& options, const std::vector<NamedTensor>& extra_state)
    : world_(world),
      model_(model),
      data_(data),
      options_(options),
      plan_(PlanRun(world, model, data, options, extra_state)),
      profiler_(world, plan_.trained, options.trace_steps),
      reducer_(world.communicator(), plan_.trained,
               {.overlap = world.can_overlap(), .exchange = plan_.exchange}),
      tables_(
          PlanTableExchange(world, model, data, plan_.batch_size, plan_.exchange.table_exchange)),
      optimizer_(reducer_.parameters(), plan_.groups),
      checkpointer_(world, model, State(extra_state), plan_.fingerprint,
                    {options.output, options.init_from, options.load, options.model_json,
                     options.model_files, options.keep_checkpoints, options.fresh,
                     options.trace_steps > 0, options.show_progress}),
      loader_(world, data,
              {options.seed, options.shuffle, plan_.batch_size, plan_.epoch_size,
               options.keep_data_on_gpu}),
      runner_(world, reducer_, tables_, optimizer_,
              {.replay = options.replay && !is_logical(),
               .runs_empty_batches = !model.buffers().empty(),
               .note = [this](const std::string& line) {
                 if (world_.rank() == 0) log_->Note(line);
               }}) {
  if (is_logical()) logical_step_.emplace(logical_ranks(), reducer_, tables_, optimizer_);
  // No file is touched until every rank has accepted its input.
  world.communicator().Barrier();
  progress_ = checkpointer_.Begin();
  progress_.choices.learning_rates.resize(plan_.groups.size());
  progress_.logged_loss_factor = options.logged_loss_factor;
  optimizer_.WriteStats(progress_.stats);
  if (!is_over()) profiler_.WriteTo(checkpointer_.folder());
  if (world.rank() == 0)
    log_ = std::make_unique<RunLog>(checkpointer_.folder(), options.show_progress,
                                    Range{progress_.step, plan_.total_steps});
  Announce();
  if (progress_.step > 0) buffers_step_ = progress_.step;
  UpdateBuffers();
  {
    const internal::FixedOrderScope in_order(is_logical());
    keeper_.Begin();
    keeper_.RankInitialWeights(model.state());
  }
  outcome_.settings = SettingsToShow(plan_, options, keeper_.keeps_best());
  profiler_.set_sharding(DescribeSharding());
  // An outcome that is there already describes the model that is there.
  if (const std::filesystem::path folder = checkpointer_.folder();
      !folder.empty() && !HasOutcome({folder}))
    WriteOutcome(folder, outcome_);
  since_saved_.Lap();
}

TrainingState TrainingRun::State(const std::vector<NamedTensor>& extra) const {
  TrainingState state{.weights = model_.state(), .extra = extra};
  for (size_t i = 0; i < plan_.trained.size(); ++i) {
    const std::string& name = plan_.trained[i].name;
    const std::vector<TableSection> sections = model_.SectionsOf(name);
    for (const auto& [part, tensor] : optimizer_.StateOf(i)) {
      if (sections.empty()) state.optimizer.push_back({absl::StrCat(name, "/", part), tensor});
      // The state follows its weights' names, so that it finds its rows after a table has grown.
      for (int64_t first = 0; const TableSection& section : sections) {
        const Range rows{first, first += section.rows};
        state.optimizer.push_back(
            {absl::StrCat(section.name, "/", part),
             part == "corrections" ? tensor : internal::ViewOfRows(tensor, rows)});
      }
    }
    if (reducer_.residuals()[i].defined())
      state.residuals.push_back({name, reducer_.residuals()[i]});
  }
  return state;
}

void TrainingRun::Announce() const {
  const int64_t total = plan_.total_steps;
  if (progress_.step > total) {
    world_.Log(absl::StrCat("warning: this run is at step ", progress_.step, ", past the ", total,
                            " asked for, and stays there; --fresh starts over"));
  } else if (progress_.choices.stopped_early) {
    world_.Log(absl::StrCat("this run stopped early at step ", progress_.step,
                            ", and stays there; TrainOptions::fresh starts over"));
  } else if (options_.show_progress) {
    world_.Log(absl::StrCat("training on ", data_.size(), " samples for ", total,
                            total == 1 ? " step: " : " steps: ", world_.description()));
    if (is_logical()) {
      world_.Log(absl::StrCat("logical_ranks = ", options_.logical_ranks,
                              ": any number of ranks up to that trains the same bits"));
    }
    if (const std::string sharded = DescribeSharding(); !sharded.empty())
      world_.Log("sharded over the ranks: " + sharded);
    if (progress_.step > 0) world_.Log(absl::StrCat("resuming from step ", progress_.step));
  }
}

std::string TrainingRun::DescribeSharding() const {
  std::vector<std::string> parts;
  for (const bool pooled : {true, false}) {
    if (const int64_t count = tables_.CountTables(pooled); count > 0) {
      parts.push_back(absl::StrCat(count, count == 1 ? " table" : " tables", ", exchanging ",
                                   pooled ? "pooled sums" : "rows"));
    }
  }
  if (plan_.exchange.shard_optimizer == true) parts.emplace_back("the dense optimizer state");
  return absl::StrJoin(parts, "; ");
}

void TrainingRun::EnterLoop() {
  if (std::exchange(has_looped_, true) && progress_.step >= plan_.total_steps &&
      !std::exchange(has_noted_empty_loop_, true)) {
    world_.Log(
        "warning: this loop over Batches is empty, because an earlier one finished the run. "
        "Batches "
        "covers all epochs, so set TrainOptions::epochs and write no loop over epochs around it");
  }
  training_.emplace();
  unsaved_.emplace();
  since_counted_.Lap();
  // No Loop exists yet to do this if the first batch fails.
  absl::Cleanup leave = [&] { LeaveLoop(/*saves=*/false); };
  is_over() ? Finish() : BeginStep();
  std::move(leave).Cancel();
}

void TrainingRun::Advance() {
  if (!shards_.empty() && !progress_.choices.stopped_early)
    throw BadInput(
        "the loop over Batches must call Step once for each batch; to ignore samples, give them a "
        "weight of 0");
  SaveOrStopIfAsked();
  is_over() ? Finish() : BeginStep();
}

void TrainingRun::LeaveLoop(bool saves) {
  const absl::Cleanup leave = [&] {
    unsaved_.reset();
    if (!std::exchange(shards_, {}).empty()) Timeline::Begin(Task::kIdle);
    batch_ = {};
    log_->DrawReport();
    training_.reset();
  };
  if (!saves || !is_looping()) return;
  SaveOrStopIfAsked();
  if (is_over()) return Finish();
  // The loop has paused in the middle of an epoch, which a later loop may complete.
  ReadStats();
  RequireRecovered(progress_.stats);
  Save();
  FinishProfile();
  if (AnyRankAsksToStop()) throw Stopped();
  SaveKeptEpoch();
}

void TrainingRun::BeginStep() {
  if (progress_.epoch.samples >= plan_.epoch_size) {
    // A validation may outlast the time that a scheduler allows after its signal.
    if (options_.validate && AnyRankAsksToStop()) {
      Save();
      FinishProfile();
      throw Stopped();
    }
    EndEpoch();
    if (is_over()) return Finish();
  }
  const TimeoutScope timeout(world_.communicator(), TimeoutPolicy::kNone);
  activity_before_step_ = ActivitySoFar();
  profiler_.BeginStep();
  batch_ = {};
  shards_ = LoadBatch(0);
  batch_ = shards_.front().batch.Whole();
}

Range TrainingRun::PositionsOfStep() const {
  const int64_t begin = progress_.epoch.samples;
  return {begin, begin + std::min(plan_.step_size, plan_.epoch_size - begin)};
}

std::vector<BatchShard> TrainingRun::LoadBatch(int64_t number) {
  const Range step = PositionsOfStep();
  const int64_t begin = step.begin + number * plan_.batch_size;
  const Range batch{begin, std::min(begin + plan_.batch_size, step.end)};
  if (!is_logical()) return {loader_.At(progress_.epoch.number, batch)};
  return loader_.PartsAt(progress_.epoch.number, batch, logical_ranks().own_parts(),
                         options_.logical_ranks);
}

bool TrainingRun::RunStep(const LossFunction& loss, const std::vector<BatchShard>& first) {
  const int64_t batches = DivideRoundingUp(PositionsOfStep().size(), plan_.batch_size);
  const auto parts_of = [&](int64_t number) { return number == 0 ? first : LoadBatch(number); };
  if (!logical_step_.has_value())
    return runner_.Run(loss, batches, [&](int64_t number) { return parts_of(number).front(); });
  logical_step_->Run(loss, batches, parts_of);
  return false;
}

StepResult TrainingRun::Step(const Batch& batch, const LossFunction& loss) {
  if (shards_.empty())
    throw BadInput(
        "Step: call it once for each batch, inside the loop over this Trainer's Batches");
  std::vector<BatchShard> first = std::exchange(shards_, {});
  if (!HaveSameTensors(batch, batch_)) {
    if (is_logical())
      throw BadInput(
          "Step: with `logical_ranks`, the loop sees only a rank's first part of a batch, so "
          "change "
          "batches inside the loss function");
    if (options_.accumulate > 1)
      throw BadInput(
          "Step: with `accumulate`, the loop sees only a step's first batch, so change batches "
          "inside the loss function");
    first.front().batch = FlatBatch::Of(batch, world_.device() == Device::kCuda);
    first.front().batch.MoveTo(world_.device());
  }

  Communicator& communicator = world_.communicator();
  SetRequests(communicator, (StopWasAsked() ? kStop : 0) | CheckpointDue() |
                                (checkpointer_.IsWritingShare() ? kStillWriting : 0));
  bytes_before_step_ = communicator.bytes_received();
  {
    const TimeoutScope timeout(communicator, TimeoutPolicy::kNone);
    const FlushSubnormals flush;
    const internal::PrecisionScope precision(options_.precision);
    const double rate = SetRates();
    EndStep(rate, RunStep(loss, first));
  }
  const uint64_t requests = RequestsOfAnyRank(communicator);
  if ((requests & kStillWriting) == 0) checkpointer_.CommitInBackground();
  requested_ |= requests & ~kStillWriting;
  if (profiler_.is_due()) {
    ReadStats();
    const bool was_tracing = profiler_.is_tracing();
    profiler_.Settle(progress_.step);
    // Writing the trace is no part of training.
    if (was_tracing && !profiler_.is_tracing()) since_counted_.Lap();
  }
  return {progress_.step, progress_.epoch.number + 1, progress_.epoch.samples == plan_.epoch_size};
}

bool TrainingRun::TrainsGroup(size_t group) const {
  return std::ranges::count(plan_.trained, group, &Parameter::group) > 0;
}

// Returns, for the log, the rate of the first group that has a parameter.
double TrainingRun::SetRates() {
  double logged = 0;
  for (size_t group = 0; group < plan_.groups.size(); ++group) {
    OptimizerOptions options = plan_.groups[group];
    if (const auto& chosen = progress_.choices.learning_rates[group])
      options.learning_rate = chosen;
    const double rate =
        ScheduledRate(options, progress_.step, plan_.total_steps) * progress_.choices.rate_factor;
    optimizer_.SetRate(group, rate);
    if (group == std::ranges::min_element(plan_.trained, {}, &Parameter::group)->group)
      logged = rate;
  }
  return logged;
}

void TrainingRun::EndStep(double rate, bool replayed) {
  const int64_t samples = PositionsOfStep().size();
  const Activity activity = ActivitySoFar() - activity_before_step_;
  Traffic traffic{.bytes = world_.communicator().bytes_received() - bytes_before_step_};
  for (const SparseAlgorithm algorithm : reducer_.sparse().algorithms())
    ++traffic.exchanges[algorithm];
  profiler_.EndStep(samples, traffic.bytes, reducer_.sparse().volume());
  progress_.epoch.traffic.Add(traffic);
  progress_.epoch.samples += samples;
  const int64_t step = ++progress_.step;

  const bool logs = step % options_.log_every == 0;
  const bool is_gpu = world_.device() == Device::kCuda;
  if (logs || progress_.epoch.samples == plan_.epoch_size ||
      (!is_gpu && step % kStepsBetweenReads == 0))
    ReadStats();
  const StepStats& stats = progress_.stats;
  if (logs) {
    StepRecord record{step, last_loss(), rate, stats.last_gradient_norm, traffic};
    if (is_gpu) record.gpu = {replayed, activity, BackendOf(world_.device()).Memory()};
    log_->RecordStep(record);
  }
  log_->Advance(step, samples, stats.steps > 0 ? std::optional(last_loss()) : std::nullopt);
}

void TrainingRun::EndEpoch() {
  const TimeoutScope timeout(world_.communicator(), TimeoutPolicy::kLong);
  const Progress::Epoch& epoch = progress_.epoch;
  const StepStats& stats = progress_.stats;
  const double loss = options_.logged_loss_factor * (stats.loss_sum - epoch.loss_sum_before) /
                      (stats.loss_count - epoch.loss_count_before);
  result_.train_loss = loss;
  if (epoch.number == 0 && stats.loss_count > 0) NameUntrainedParameters();
  std::optional<Metrics> valid;
  if (options_.validate) valid = RunValidation(options_.validate);
  EpochRecord record{epoch.number + 1, progress_.step, epoch.samples, epoch.seconds, loss, valid,
                     epoch.traffic};
  if (checkpointer_.saves()) {
    UpdateBuffers();
    record.fingerprint = FingerprintOfWeights(world_.communicator(), model_.state());
  }
  log_->RecordEpoch(record);
  if (valid.has_value()) keeper_.Rank(*valid, /*is_last=*/is_over());
  if (!is_over() && keeper_.IsOutOfPatience()) StopForPatience();
  progress_.epoch = {.number = epoch.number + 1,
                     .loss_sum_before = stats.loss_sum,
                     .loss_count_before = stats.loss_count};
  since_counted_.Lap();
}

// The checkpoint has the epoch as it stood before its validation, like any other of its last step.
void TrainingRun::StopForPatience() {
  is_out_of_patience_ = true;
  since_counted_.Lap();
  RequireRecovered(progress_.stats);
  Save();
  FinishProfile();
  if (!options_.show_progress) return;
  log_->EraseBar();
  world_.Log(absl::StrCat("stopping early, as ", options_.best_metric,
                          " has stopped improving; a higher patience trains on"));
}

void TrainingRun::Finish() {
  unsaved_.reset();
  // A signal may have come during the last step or its checkpoint.
  const bool stops = AnyRankAsksToStop();
  // A run of no steps needs a checkpoint too, or its folder could not be resumed.
  Save();
  if (stops) throw Stopped();
  RequireRecovered(progress_.stats);
  if (progress_.epoch.samples > 0) EndEpoch();
  SaveKeptEpoch();
}

Metrics TrainingRun::Validate(const std::function<Metrics()>& validate) {
  // The steps so far count towards the epoch's time, and the validation does not.
  if (is_looping()) ReadStats();
  Metrics metrics = RunValidation(validate);
  log_->RecordValidation(progress_.step, metrics);
  since_counted_.Lap();
  return metrics;
}

Metrics TrainingRun::RunValidation(const std::function<Metrics()>& validate) {
  const TimeoutScope timeout(world_.communicator(), TimeoutPolicy::kLong);
  const Stopwatch stopwatch;
  UpdateBuffers();
  const internal::FixedOrderScope in_order(is_logical());
  const Metrics& metrics = result_.valid.emplace(validate());
  validation_seconds_ = stopwatch.seconds();
  return metrics;
}

void TrainingRun::UpdateBuffers() {
  if (!options_.update_buffers || std::exchange(buffers_step_, progress_.step) == progress_.step)
    return;
  const TimeoutScope timeout(world_.communicator(), TimeoutPolicy::kLong);
  const internal::FixedOrderScope in_order(is_logical());
  options_.update_buffers();
}

double TrainingRun::LatestLoss() {
  ReadStats();
  return progress_.step > 0 ? last_loss() : NAN;
}

Profile TrainingRun::TakeProfile() {
  FinishProfile();
  since_counted_.Lap();
  return profiler_.Take();
}

TrainResult TrainingRun::result() const {
  TrainResult result = result_;
  result.steps = progress_.step;
  result.skipped_steps = progress_.stats.skipped;
  return result;
}

void TrainingRun::NameUntrainedParameters() {
  std::vector<std::string> names;
  for (const size_t i : optimizer_.NeverUpdated()) names.push_back(plan_.trained[i].name);
  if (names.empty() || world_.rank() != 0) return;
  log_->Note(absl::StrCat("warning: no gradient reached ", absl::StrJoin(names, ", "),
                          " in the first epoch. The loss does not use ",
                          names.size() == 1 ? "it" : "them",
                          ", or does so only through Detach or a tensor made before training"));
}

// Reading the statistics waits for the device, so this also brings the epoch's time up to date.
void TrainingRun::ReadStats() {
  const int64_t skipped_before = progress_.stats.skipped;
  const StepStats& stats = progress_.stats = optimizer_.ReadStats();
  const double seconds = since_counted_.Lap();
  progress_.epoch.seconds += seconds;
  profiler_.AddSeconds(seconds);
  if (stats.skipped > skipped_before && world_.rank() == 0) {
    log_->Note(absl::StrCat("warning: a gradient was not finite, so all ranks skipped step ",
                            stats.last_skipped_step, " (", stats.skipped, " skipped so far)"));
  }
  // The mean of no losses is NaN. A NaN among the losses would reach their sum, or skip the step.
  const bool counted_nothing = std::isnan(stats.last_loss) && !std::isnan(stats.loss_sum) &&
                               stats.last_skipped_step != stats.steps &&
                               stats.last_gradient_norm == 0;
  if (counted_nothing && world_.rank() == 0 && !std::exchange(has_noted_empty_step_, true)) {
    log_->Note(absl::StrCat("note: no loss counts in step ", stats.steps,
                            ", since all have a weight of 0 or an ignored label. Such a step "
                            "updates nothing, and its loss is nan"));
  }
  RequireNotDiverged(stats);
}

void TrainingRun::FinishProfile() {
  ReadStats();
  profiler_.Finish(progress_.step);
}

}  // namespace lockstep
