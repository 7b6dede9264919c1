#ifndef LOCKSTEP_RUNTIME_TRAIN_STEP_RUNNER_H_
#define LOCKSTEP_RUNTIME_TRAIN_STEP_RUNNER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/train/captured_update.h"
#include "runtime/train/static_inputs.h"
#include "runtime/train/train.h"

namespace lockstep {

// Runs forward, backward, the exchange and the update. On a GPU, a step whose sizes have come up
// before is recorded, and later ones of those sizes replay it, with the same bits. Collectives stay
// outside the recordings, so ranks need not agree on what they record.
class StepRunner {
 public:
  static constexpr size_t kMostGraphs = 32;
  // A recording holds all of its step's batches at once.
  static constexpr int64_t kMostBatches = 16;

  // Gives this rank's part of a step's batch, which may be nothing. It is called in order.
  using BatchSource = std::function<std::optional<FlatBatch>(int64_t number)>;

  // `note` is told why steps run eagerly.
  StepRunner(const World& world, const LossFunction& loss, GradientReducer& reducer,
             Optimizer& optimizer, bool replay, std::function<void(const std::string&)> note);

  // Returns whether it was replayed.
  bool Run(int64_t batch_count, const BatchSource& source);

 private:
  using Sizes = std::vector<int64_t>;
  using StepBatches = std::vector<std::optional<FlatBatch>>;
  struct Captured {
    std::vector<std::optional<StaticInputs>> slots;
    std::unique_ptr<Graph> graph;
  };

  void Compute(int64_t batch_count, const std::function<std::optional<Batch>(int64_t)>& batch_at);
  Tensor LossesOf(std::optional<Batch> batch) const;
  // Null if the step must run eagerly.
  Captured* GraphFor(StepBatches& batches);
  Captured Record(const StepBatches& batches);
  void GiveUp(std::string_view cause);

  const World& world_;
  const LossFunction& loss_;
  GradientReducer& reducer_;
  Optimizer& optimizer_;
  std::function<void(const std::string&)> note_;
  bool replays_;
  bool has_too_many_sizes_ = false;
  // Until an operator needs exact sizes.
  bool pads_ = true;
  std::set<Sizes> seen_;
  std::shared_ptr<Arena> arena_;
  std::map<Sizes, Captured> graphs_;
  std::optional<CapturedUpdate> update_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_STEP_RUNNER_H_
