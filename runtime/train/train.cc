#include "runtime/train/train.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "comm/gradients/gradient_reducer.h"
#include "comm/group/job_control.h"
#include "ops/base/stopwatch.h"
#include "ops/device/precision_scope.h"
#include "ops/reduce/reduce.h"
#include "runtime/observe/profiler.h"
#include "runtime/observe/run_log.h"
#include "runtime/optim/optimizer.h"
#include "runtime/train/checkpointer.h"
#include "runtime/train/data_loader.h"
#include "runtime/train/flush_subnormals.h"
#include "runtime/train/preflight.h"
#include "runtime/train/step_runner.h"
#include "runtime/train/time_steps.h"
#include "runtime/world/stop_signals.h"

namespace lockstep {
namespace {

// On a CPU. A GPU would have to wait, so its tally is read only to be logged.
constexpr int64_t kStepsBetweenReads = 16;
constexpr int64_t kMostSkipsInARow = 32;
// A run that ends this way has not recovered, and its model must not replace an older one.
constexpr int64_t kMostSkipsAtTheEnd = 4;

// Slurm and Kubernetes kill a job 30 s after they ask it to stop.
constexpr double kLongValidationSeconds = 5;
constexpr double kSecondsWorthSaving = 10;

// What one rank may ask of all, for the end of a step.
constexpr uint64_t kStop = 1;
constexpr uint64_t kSave = 2;
constexpr uint64_t kTimeIsUp = 4;

std::vector<Tensor> TensorsOf(const Module& model) {
  std::vector<Tensor> tensors;
  for (const NamedTensor& parameter : model.parameters()) tensors.push_back(parameter.tensor);
  return tensors;
}

int64_t SaturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<int64_t>::max() : product;
}

class Trainer {
 public:
  Trainer(const World& world, const Module& model, const Dataset& data, const LossFunction& loss,
          const TrainOptions& options, const RunFingerprint& fingerprint)
      : world_(world),
        communicator_(world.communicator()),
        model_(model),
        options_(options),
        epoch_size_(data.size()),
        batch_size_(std::min(options.batch_size, epoch_size_)),
        step_size_(std::min(SaturatingProduct(batch_size_, options.accumulate), epoch_size_)),
        total_steps_(TotalSteps()),
        profiler_(world, model, options.trace_steps),
        optimizer_(TensorsOf(model), options.optimizer),
        reducer_(communicator_, TensorsOf(model),
                 {.overlap = world.can_overlap(), .exchange = options.exchange}),
        checkpointer_(world, model, State(), fingerprint, options),
        batches_(world, data, options, /*gives_empty=*/!model.buffers().empty()),
        runner_(world, loss, reducer_, optimizer_, options.replay, [this](const std::string& line) {
          if (world_.rank() == 0) log_->Note(line);
        }) {}

  TrainResult Run() {
    const TrainingScope training;
    Begin();
    const absl::Cleanup report = [&] { log_->DrawReport(); };
    {
      const UnsavedWork unsaved;
      while (progress_.step < total_steps_) RunStepAndSave();
    }
    // A signal may have come during the last step or its checkpoint.
    const bool stops = AnyRankAsksToStop();
    // A run of no steps needs a checkpoint too, or its folder could not be resumed.
    Save();
    if (stops) throw Stopped();

    RequireRecovered();
    if (progress_.epoch.samples > 0) EndEpoch();
    RequireFiniteWeights();
    checkpointer_.SaveModel();
    result_.steps = progress_.step;
    result_.skipped_steps = progress_.stats.skipped;
    return result_;
  }

  // Of the steps that fit in `seconds`, by rank 0's clock.
  Profile Time(double warm_up_seconds, double seconds) {
    constexpr int64_t kFewestSteps = 3;
    const auto run_for = [&](double limit) {
      const Stopwatch stopwatch;
      int64_t steps = 0;
      do {
        if (progress_.epoch.samples >= epoch_size_) EndEpoch();
        const bool is_up = ++steps >= kFewestSteps && stopwatch.seconds() >= limit;
        RunStepAsking(is_up && world_.rank() == 0 ? kTimeIsUp : 0);
      } while (requested_ == 0);
      FinishProfile();
      return profiler_.Take();
    };
    Begin();
    run_for(warm_up_seconds);
    since_counted_.Lap();
    return run_for(seconds);
  }

 private:
  int64_t TotalSteps() const {
    if (options_.max_steps.has_value() && !options_.epochs.has_value()) return *options_.max_steps;
    const int64_t by_epochs =
        SaturatingProduct(options_.epochs.value_or(1), DivideRoundingUp(epoch_size_, step_size_));
    return std::min(by_epochs, options_.max_steps.value_or(by_epochs));
  }

  TrainingState State() const {
    TrainingState state{.weights = model_.state()};
    for (size_t i = 0, count = model_.parameters().size(); i < count; ++i) {
      const std::string& name = state.weights[i].name;
      for (const auto& [part, tensor] : optimizer_.StateOf(i))
        state.optimizer.push_back({absl::StrCat(name, "/", part), tensor});
      if (reducer_.residual()[i].defined())
        state.residual.push_back({name, reducer_.residual()[i]});
    }
    return state;
  }

  void Begin() {
    // No file is touched until every rank has accepted its input.
    communicator_.Barrier();
    progress_ = checkpointer_.Begin();
    optimizer_.WriteStats(progress_.stats);
    if (progress_.step < total_steps_) profiler_.WriteTo(checkpointer_.folder());
    if (world_.rank() == 0) {
      log_ = std::make_unique<RunLog>(checkpointer_.folder(), options_.show_progress,
                                      Range{progress_.step, total_steps_});
    }
    if (progress_.step > total_steps_) {
      world_.Log(absl::StrCat("warning: this run is at step ", progress_.step, ", past the ",
                              total_steps_, " asked for, and stays there; --fresh starts over"));
    } else if (options_.show_progress) {
      world_.Log(absl::StrCat("training on ", epoch_size_, " samples for ", total_steps_,
                              total_steps_ == 1 ? " step: " : " steps: ", world_.description()));
      if (progress_.step > 0) world_.Log(absl::StrCat("resuming from step ", progress_.step));
    }
    since_saved_.Lap();
    since_counted_.Lap();
  }

  void RunStepAndSave() {
    if (progress_.epoch.samples >= epoch_size_) {
      // A validation may outlast a scheduler's patience.
      if (options_.validate && AnyRankAsksToStop()) {
        Save();
        FinishProfile();
        throw Stopped();
      }
      EndEpoch();
    }
    RunStepAsking((StopWasAsked() ? kStop : 0) | (IsTimeToSave() ? kSave : 0));
    const bool is_last = progress_.step == total_steps_;
    const bool stops = (requested_ & kStop) != 0;
    if (is_last) RequireRecovered();
    if (is_last || requested_ != 0) Save();
    // After the checkpoint, since a scheduler's patience is short and a trace may be long.
    if (is_last || stops) FinishProfile();
    if (stops) throw Stopped();
  }

  bool AnyRankAsksToStop() {
    SetRequests(communicator_, StopWasAsked() ? kStop : 0);
    communicator_.Barrier();
    return RequestsOfAnyRank(communicator_) == kStop;
  }

  void RunStepAsking(uint64_t request) {
    SetRequests(communicator_, request);
    RunStep();
    requested_ = RequestsOfAnyRank(communicator_);
    if (!profiler_.is_due()) return;
    ReadStats();
    const bool was_tracing = profiler_.is_tracing();
    profiler_.Settle(progress_.step);
    // Writing the trace is no part of training.
    if (was_tracing && !profiler_.is_tracing()) since_counted_.Lap();
  }

  void FinishProfile() {
    ReadStats();
    profiler_.Finish(progress_.step);
  }

  // Ranks have clocks of their own, so rank 0 decides.
  bool IsTimeToSave() const {
    const int64_t every = options_.checkpoint_every;
    return world_.rank() == 0 && checkpointer_.saves() &&
           ((every > 0 && (progress_.step + 1) % every == 0) ||
            (options_.checkpoint_seconds > 0 &&
             (since_saved_.seconds() >= options_.checkpoint_seconds || IsWorkAtRisk())));
  }

  // Whether the next step leads into a validation that a stop would have to wait long for.
  bool IsWorkAtRisk() const {
    return options_.validate && epoch_size_ - progress_.epoch.samples <= step_size_ &&
           validation_seconds_ >= kLongValidationSeconds &&
           since_saved_.seconds() >= kSecondsWorthSaving;
  }

  void RunStep() {
    const TimeoutScope timeout(communicator_, TimeoutPolicy::kNone);
    const FlushSubnormals flush;
    const internal::PrecisionScope precision(options_.precision);
    Progress::Epoch& epoch = progress_.epoch;
    const Range positions{epoch.samples, std::min(epoch.samples + step_size_, epoch_size_)};
    const int64_t bytes_before = communicator_.bytes_received();
    const double rate = ScheduledRate(options_.optimizer, progress_.step, total_steps_);
    const Activity before = ActivitySoFar();
    profiler_.BeginStep();
    optimizer_.SetRate(rate);
    const bool replayed =
        runner_.Run(DivideRoundingUp(positions.size(), batch_size_), [&](int64_t number) {
          const int64_t begin = positions.begin + number * batch_size_;
          return batches_.At(epoch.number, {begin, std::min(begin + batch_size_, positions.end)});
        });
    const Activity activity = ActivitySoFar() - before;

    Traffic traffic{.bytes = communicator_.bytes_received() - bytes_before};
    for (const SparseAlgorithm algorithm : reducer_.sparse().algorithms())
      ++traffic.exchanges[algorithm];
    profiler_.EndStep(positions.size(), traffic.bytes, reducer_.sparse().volume());
    epoch.traffic.Add(traffic);
    epoch.samples = positions.end;
    const int64_t step = ++progress_.step;
    const bool logs = step % options_.log_every == 0;
    const bool is_gpu = world_.device() == Device::kCuda;
    if (logs || epoch.samples == epoch_size_ || (!is_gpu && step % kStepsBetweenReads == 0))
      ReadStats();
    const StepStats& stats = progress_.stats;
    if (logs) {
      StepRecord record{step, stats.last_loss, rate, stats.last_gradient_norm, traffic};
      if (is_gpu) record.gpu = {replayed, activity, BackendOf(world_.device()).Memory()};
      log_->RecordStep(record);
    }
    log_->Advance(step, positions.size(),
                  stats.steps > 0 ? std::optional(stats.last_loss) : std::nullopt);
  }

  void EndEpoch() {
    const TimeoutScope timeout(communicator_, TimeoutPolicy::kLong);
    const Progress::Epoch& epoch = progress_.epoch;
    const StepStats& stats = progress_.stats;
    const double loss =
        (stats.loss_sum - epoch.loss_sum_before) / (stats.loss_count - epoch.loss_count_before);
    result_.train_loss = loss;
    if (epoch.number == 0 && stats.loss_count > 0) NameUntrainedParameters();
    const Stopwatch validation;
    if (options_.validate) result_.valid = options_.validate();
    validation_seconds_ = validation.seconds();
    log_->RecordEpoch({epoch.number + 1, progress_.step, epoch.samples, epoch.seconds, loss,
                       result_.valid, epoch.traffic});
    progress_.epoch = {.number = epoch.number + 1,
                       .loss_sum_before = stats.loss_sum,
                       .loss_count_before = stats.loss_count};
    since_counted_.Lap();
  }

  void NameUntrainedParameters() {
    const std::vector<NamedTensor> parameters = model_.parameters();
    std::vector<std::string> names;
    for (const size_t i : optimizer_.NeverUpdated()) names.push_back(parameters[i].name);
    if (names.empty() || world_.rank() != 0) return;
    log_->Note(absl::StrCat("warning: no gradient reached ", absl::StrJoin(names, ", "),
                            " in the first epoch. The loss does not use ",
                            names.size() == 1 ? "it" : "them",
                            ", or does so only through Detach or a tensor made before training"));
  }

  void Save() {
    if (!checkpointer_.saves() || checkpointer_.saved_step() == progress_.step) return;
    ReadStats();
    RequireFiniteWeights();
    checkpointer_.Save(progress_);
    since_saved_.Lap();
    since_counted_.Lap();
  }

  // This waits for the device, so it also brings the epoch's time up to date.
  void ReadStats() {
    const int64_t skipped_before = progress_.stats.skipped;
    const StepStats& stats = progress_.stats = optimizer_.ReadStats();
    const double seconds = since_counted_.Lap();
    progress_.epoch.seconds += seconds;
    profiler_.AddSeconds(seconds);
    if (stats.skipped > skipped_before && world_.rank() == 0) {
      log_->Note(absl::StrCat("warning: a gradient was not finite, so all ranks skipped step ",
                              stats.last_skipped_step, " (", stats.skipped, " skipped so far)"));
    }
    if (stats.skipped_in_a_row >= kMostSkipsInARow) throw Diverged();
  }

  void RequireRecovered() const {
    const StepStats& stats = progress_.stats;
    if (stats.skipped > 0 && stats.skipped_in_a_row >= std::min(stats.steps, kMostSkipsAtTheEnd))
      throw Diverged();
  }

  // The last update is the one that no later gradient checks.
  void RequireFiniteWeights() const {
    for (const auto& [name, weights] : model_.parameters()) {
      if (!std::isfinite(Sum(weights.Detach()).item())) {
        throw Failure("training stopped: ", name,
                      " is not finite. Lower the learning rate, or raise epsilon");
      }
    }
  }

  Error Diverged() const {
    return Failure("training stopped: the gradient was not finite in the last ",
                   progress_.stats.skipped_in_a_row,
                   " steps. Lower the learning rate, set clip_norm, or scale the data");
  }

  Error Stopped() const {
    const std::string stopped = absl::StrCat("stopped by a signal at step ", progress_.step);
    if (!checkpointer_.saves()) return Failure(stopped, ", with no output folder to save in");
    return Error(
        absl::CancelledError(absl::StrCat(stopped, " and saved; ", checkpointer_.HowToResume())));
  }

  const World& world_;
  Communicator& communicator_;
  const Module& model_;
  const TrainOptions& options_;
  const int64_t epoch_size_;
  const int64_t batch_size_;
  const int64_t step_size_;
  const int64_t total_steps_;
  // Before the others, whose threads and recordings report to it.
  Profiler profiler_;
  Optimizer optimizer_;
  GradientReducer reducer_;
  Checkpointer checkpointer_;
  // After the optimizer, so that it sees how much memory is left.
  DataLoader batches_;
  StepRunner runner_;
  std::unique_ptr<RunLog> log_ = std::make_unique<RunLog>();
  Progress progress_;
  // By any rank, during the last step.
  uint64_t requested_ = 0;
  // Of the last validation. The first may take any time.
  double validation_seconds_ = INFINITY;
  Stopwatch since_saved_;
  Stopwatch since_counted_;
  TrainResult result_;
};

}  // namespace

TrainResult Train(const World& world, const Module& model, const Dataset& data,
                  const LossFunction& loss, const TrainOptions& options) {
  return Trainer(world, model, data, loss, options, CheckRun(world, model, data, options)).Run();
}

Profile internal::TimeSteps(const World& world, const Module& model, const Dataset& data,
                            const LossFunction& loss, TrainOptions options, double seconds) {
  options.epochs.reset();
  options.max_steps = std::numeric_limits<int64_t>::max();
  options.validate = nullptr;
  options.output.clear();
  options.show_progress = false;
  options.trace_steps = 0;
  return Trainer(world, model, data, loss, options, CheckRun(world, model, data, options))
      .Time(seconds / 2, seconds);
}

}  // namespace lockstep
