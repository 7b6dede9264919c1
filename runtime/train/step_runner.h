#ifndef LOCKSTEP_RUNTIME_TRAIN_STEP_RUNNER_H_
#define LOCKSTEP_RUNTIME_TRAIN_STEP_RUNNER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "comm/gradients/gradient_reducer.h"
#include "comm/sharded/table_exchange.h"
#include "ops/device/host_constants.h"
#include "ops/tensor/trained_parameters.h"
#include "runtime/train/batch_collectives.h"
#include "runtime/train/captured_update.h"
#include "runtime/train/static_inputs.h"

namespace lockstep {

// Runs forward, backward, the exchange and the update. On a GPU, a step whose sizes have come up
// before is captured as a graph, and later steps of those sizes replay it, with the same bits.
// Collectives stay outside the graphs, so ranks need not agree on what they capture.
class StepRunner {
 public:
  static constexpr size_t kMostGraphs = 32;
  // A graph holds all of its step's batches at once, so a step of more runs eagerly.
  static constexpr int64_t kMostBatches = 16;
  // A graph is checked this often for numbers of the host's that have changed, by an eager step.
  static constexpr int64_t kReplaysBetweenChecks = 500;

  // Gives this rank's part of each of a step's batches. It is called in order.
  using BatchSource = std::function<BatchShard(int64_t number)>;

  struct Options {
    bool replay;
    // Whether the loss function also runs on a rank with no sample, as a model with buffers needs.
    bool runs_empty_batches;
    // Is given a line for the log when steps must run eagerly.
    std::function<void(const std::string&)> note;
  };

  StepRunner(const World& world, GradientReducer& reducer, TableExchange& tables,
             Optimizer& optimizer, Options options);

  // Returns whether the step was replayed.
  bool Run(const LossFunction& loss, int64_t batch_count, const BatchSource& source);

 private:
  // The loss function and the batches' sizes. Steps with the same key can share a graph.
  using Key = std::vector<int64_t>;
  struct Captured {
    std::vector<StaticInputs> inputs;
    std::unique_ptr<Graph> graph;
    HostConstants::Set constants;
    int64_t uses = 0;
  };
  // Gives a step's batch with this number, and the tensors that the loss function is to see of it.
  using BatchAt = std::function<std::pair<BatchShard, Batch>(int64_t number)>;

  // Issues the step's work, and returns the numbers that the loss function turned into tensors.
  HostConstants::Set Compute(const LossFunction& loss, int64_t batch_count,
                             const BatchAt& batch_at);
  // Sums the gradients over the ranks, once the last backward pass has ended, and applies them.
  void ExchangeAndUpdate(const std::vector<Tensor>& replicated_tables,
                         const std::function<void()>& return_gradients);
  HostConstants::Set ComputeEagerly(const LossFunction& loss,
                                    const std::vector<BatchShard>& shards);
  // The key of this step's graph, which is empty if the step cannot be captured.
  Key KeyOf(const LossFunction& loss, std::vector<BatchShard>& shards);
  // Runs a step that has no graph yet, and returns whether it was captured and replayed.
  bool RunWithoutGraph(const LossFunction& loss, const Key& key,
                       const std::vector<BatchShard>& shards);
  // Captures the step as a graph. Returns null if the step must run eagerly after all.
  Captured* Capture(const LossFunction& loss, const Key& key,
                    const std::vector<BatchShard>& shards);
  static void Replay(Captured& captured, const std::vector<BatchShard>& shards);
  void GiveUp(std::string_view cause);

  Communicator& communicator_;
  GradientReducer& reducer_;
  TableExchange& tables_;
  Optimizer& optimizer_;
  const internal::TrainedParameters trained_;
  BatchCollectives collectives_;
  std::function<void(const std::string&)> note_;
  bool replays_;
  bool has_too_many_sizes_ = false;
  // Whether a graph serves a range of numbers of entries or tokens. An operator may need exact
  // sizes.
  bool pads_ = true;
  // The keys of steps that have run once, with the host's numbers that they used.
  std::map<Key, HostConstants::Set> seen_;
  std::shared_ptr<Arena> arena_;
  std::map<Key, Captured> graphs_;
  std::optional<CapturedUpdate> update_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_STEP_RUNNER_H_
