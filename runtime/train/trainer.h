#ifndef LOCKSTEP_RUNTIME_TRAIN_TRAINER_H_
#define LOCKSTEP_RUNTIME_TRAIN_TRAINER_H_

#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/data/dataset.h"
#include "runtime/nn/module.h"
#include "runtime/train/options.h"
#include "runtime/world/world.h"

namespace lockstep {
struct Profile;
class TrainingRun;
}  // namespace lockstep

namespace [[gnu::visibility("default")]] lockstep {

struct StepResult {
  // The numbers of the step and of its epoch in the whole run, both from 1.
  int64_t number = 0;
  int64_t epoch = 0;
  bool ends_epoch = false;
};

// A training loop of your own, with all that Train gives: sharded batches, graph replay,
// checkpoints, signals, the watchdog and the report.
//
//   Trainer trainer(world, model, {.epochs = 10, .output = "runs/x"});
//   for (const Batch& batch : trainer.Batches(data)) {
//     const StepResult step = trainer.Step(batch, losses);
//     if (step.number % 500 == 0 && trainer.Validate(validate).values["auc"] > 0.9) trainer.Stop();
//   }
//
// All ranks make the same calls. Checkpoints are written between two passes through the loop, so a
// resumed run goes on exactly, provided that AddState was given all that the loop itself changes.
//
// Only AddState may precede Batches. SetLearningRate, SetRateFactor, Validate and the other methods
// throw until then, because the run has not yet been resumed.
class Trainer {
 public:
  // The range that Batches returns, for a `for` loop. Leaving the loop with `break` saves a
  // checkpoint and the model, and another loop or run then goes on from there.
  class Loop {
   public:
    struct Iterator {
      const Batch& operator*() const;
      Iterator& operator++();
      bool operator==(std::default_sentinel_t /*end*/) const;

      TrainingRun* run;
    };

    explicit Loop(TrainingRun& run);
    // Saving may throw, but nothing is saved while an exception is already on its way.
    ~Loop() noexcept(false);
    Loop(const Loop&) = delete;
    Loop& operator=(const Loop&) = delete;

    Iterator begin() { return {&run_}; }
    static std::default_sentinel_t end() { return {}; }

   private:
    TrainingRun& run_;
    int exceptions_before_;
  };

  // Trains the parameters at and below `model`. The parameters of any other Module are frozen.
  Trainer(const World& world, Module model, TrainOptions options = {});
  ~Trainer();
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  // Adds something of the loop's own to every checkpoint: a dense tensor, a model such as an
  // average of weights, or a variable that outlives the loop. Call it before Batches, which
  // restores them.
  void AddState(const std::string& name, const Tensor& tensor);
  void AddState(const std::string& name, const Module& model);
  void AddState(const std::string& name, double* variable);
  void AddState(const std::string& name, int64_t* variable);

  // This rank's part of a batch for each step that is left, in all epochs. A part may have no
  // sample. The first call resumes from the output folder's checkpoint, if there is one. Under
  // Main, a signal makes the loop save and throw an Error whose exit status is 75.
  Loop Batches(const Dataset& data);
  // The loop would outlive a temporary data set.
  Loop Batches(const Dataset&& data) = delete;

  // Runs the forward and backward passes, sums the gradients over the ranks and updates the
  // weights. Call it once for each batch, or for a changed copy of it. With `accumulate` above 1,
  // the batch is the step's first and must be unchanged, and this call takes the others itself.
  StepResult Step(const Batch& batch, const LossFunction& loss);
  // Ends the run after this pass through the loop. Running the program again trains no further.
  void Stop();

  // Replaces the learning rate of the group whose glob is `group`, or by default that of the
  // parameters in no group, of which one must be trained. Warm-up and the schedule still apply, and
  // checkpoints keep the new rate. The group of TrainOptions::table_optimizer is named "tables".
  void SetLearningRate(double rate, std::string_view group = "");
  // Sets a factor on the learning rates of all groups, as PyTorch's LambdaLR does. It starts at 1.
  void SetRateFactor(double factor);

  // Calls `validate`, logs its result for the report, and returns it.
  Metrics Validate(const std::function<Metrics()>& validate);
  // Logs values of your own at the current step, for metrics.jsonl, TensorBoard and the report.
  void Log(const std::map<std::string, double>& values);

  // Writes the weights to the output folder's model/ now: the trained ones, or those of `other`.
  // Once a run has called it, the end of the loop no longer writes the last weights there.
  void SaveModel();
  void SaveModel(const Module& other);
  // Writes a checkpoint as soon as this pass through the loop has ended.
  void SaveCheckpoint();

  // The steps done so far, and those of the whole run. Both are known once Batches has been called.
  int64_t steps() const;
  int64_t total_steps() const;
  // The mean loss of the latest step over all ranks. Reading it waits for the GPU.
  double loss();
  TrainResult result() const;

  // For benchmarks: the profile of the steps since the last call.
  Profile TakeProfile();

 private:
  // Throws unless Batches has been called, and names `call`.
  TrainingRun& Running(std::string_view call) const;

  const World& world_;
  Module model_;
  TrainOptions options_;
  std::vector<NamedTensor> extra_state_;
  std::unique_ptr<TrainingRun> run_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_TRAINER_H_
