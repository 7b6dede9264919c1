#ifndef LOCKSTEP_RUNTIME_TRAIN_TRAINING_RUN_H_
#define LOCKSTEP_RUNTIME_TRAIN_TRAINING_RUN_H_

#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>

#include "ops/base/stopwatch.h"
#include "runtime/checkpoint/checkpointer.h"
#include "runtime/data/data_loader.h"
#include "runtime/observe/profiler.h"
#include "runtime/observe/run_log.h"
#include "runtime/train/epoch_keeper.h"
#include "runtime/train/logical_step.h"
#include "runtime/train/preflight.h"
#include "runtime/train/step_runner.h"
#include "runtime/train/trainer.h"
#include "runtime/world/stop_signals.h"

namespace lockstep {

// The state behind a Trainer, and the order in which a run loads, steps, logs, validates and saves.
class TrainingRun {
 public:
  // Checks the run on all ranks, and resumes it if its output folder has a checkpoint.
  TrainingRun(const World& world, const Module& model, const Dataset& data,
              const TrainOptions& options, const std::vector<NamedTensor>& extra_state);

  // EnterLoop and Advance each load the next step's batch, or finish the run and end the loop.
  void EnterLoop();
  void Advance();
  // Ends a loop that the program has left, and draws the report.
  void LeaveLoop(bool saves);
  bool is_looping() const { return unsaved_.has_value(); }
  const Batch& batch() const { return batch_; }

  // These methods implement Trainer's methods of the same names.
  StepResult Step(const Batch& batch, const LossFunction& loss);
  Metrics Validate(const std::function<Metrics()>& validate);
  void Log(const std::map<std::string, double>& values) {
    log_->RecordValues(progress_.step, values);
  }
  void SaveModel(const Module& model);
  void RequestCheckpoint();
  double LatestLoss();
  Profile TakeProfile();
  TrainResult result() const;

  const Dataset& data() const { return data_; }
  int64_t total_steps() const { return plan_.total_steps; }
  // Whether a parameter of this group is trained. Group 0 has the parameters that no glob matches.
  bool TrainsGroup(size_t group) const;
  Progress::Choices& choices() { return progress_.choices; }

 private:
  // What one rank may ask of all ranks for the end of a step.
  static constexpr uint64_t kStop = 1;
  static constexpr uint64_t kSave = 2;
  static constexpr uint64_t kSaveInBackground = 4;
  // Set while the rank is writing its share of a checkpoint in the background.
  static constexpr uint64_t kStillWriting = 8;

  TrainingState State(const std::vector<NamedTensor>& extra) const;
  void Announce() const;
  // What is sharded, in words, or nothing.
  std::string DescribeSharding() const;
  bool is_over() const {
    return progress_.step >= plan_.total_steps || progress_.choices.stopped_early ||
           is_out_of_patience_;
  }
  bool is_logical() const { return options_.logical_ranks > 0; }
  LogicalRanks logical_ranks() const { return {world_.communicator(), options_.logical_ranks}; }
  double last_loss() const { return options_.logged_loss_factor * progress_.stats.last_loss; }

  void BeginStep();
  // The next step's positions in the epoch's order.
  Range PositionsOfStep() const;
  // This rank's parts of one of the step's batches: one, unless there are logical ranks.
  std::vector<BatchShard> LoadBatch(int64_t number);
  // Returns whether the step was replayed.
  bool RunStep(const LossFunction& loss, const std::vector<BatchShard>& first);
  double SetRates();
  void EndStep(double rate, bool replayed);
  void SaveOrStopIfAsked();
  void EndEpoch();
  void StopForPatience();
  void Finish();

  bool AnyRankAsksToStop();
  // How the step that is next should end in a checkpoint, as a request, or else 0.
  uint64_t CheckpointDue() const;
  Metrics RunValidation(const std::function<Metrics()>& validate);
  void NameUntrainedParameters();
  void Save(Saving how = Saving::kInPlace);
  // Writes the model at the end of a loop, unless the program has chosen one itself.
  void SaveKeptEpoch();
  void ReadStats();
  void UpdateBuffers();
  void FinishProfile();
  Error Stopped() const;

  const World& world_;
  const Module& model_;
  const Dataset& data_;
  const TrainOptions& options_;
  const RunPlan plan_;
  // The profiler precedes the members whose threads and graphs report to it.
  Profiler profiler_;
  GradientReducer reducer_;
  TableExchange tables_;
  Optimizer optimizer_;
  Checkpointer checkpointer_;
  // The loader follows the optimizer, so that it sees how much memory is left.
  DataLoader loader_;
  StepRunner runner_;
  std::optional<LogicalStep> logical_step_;
  std::unique_ptr<RunLog> log_ = std::make_unique<RunLog>();
  Progress progress_;
  EpochKeeper keeper_{world_, options_, checkpointer_, progress_};
  Outcome outcome_;
  TrainResult result_;
  // No checkpoint records this. A run that resumes validates its last epoch again, and so goes on
  // if `patience` has been raised.
  bool is_out_of_patience_ = false;

  // While the loop runs, a signal asks for a save and a closed standard output is no error.
  std::optional<UnsavedWork> unsaved_;
  std::optional<TrainingScope> training_;
  // The batch that the loop has been given, until Step has used it.
  std::vector<BatchShard> shards_;
  Batch batch_;
  Activity activity_before_step_;
  int64_t bytes_before_step_ = 0;
  // What any rank asked for during the last step.
  uint64_t requested_ = 0;
  // The step after which TrainOptions::update_buffers was last called.
  std::optional<int64_t> buffers_step_;
  bool has_looped_ = false;
  bool has_noted_empty_loop_ = false;
  bool has_noted_empty_step_ = false;
  // How long the last validation took. The first may take any time.
  double validation_seconds_ = INFINITY;
  Stopwatch since_saved_;
  Stopwatch since_counted_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_TRAINING_RUN_H_
