#ifndef LOCKSTEP_RUNTIME_TRAIN_LOGICAL_BATCH_H_
#define LOCKSTEP_RUNTIME_TRAIN_LOGICAL_BATCH_H_

#include <deque>
#include <vector>

#include "comm/logical/ordered_reducer.h"
#include "ops/autograd/gradient_slot.h"
#include "ops/loss/loss_count.h"
#include "runtime/data/data_loader.h"
#include "runtime/train/fiber.h"
#include "runtime/train/options.h"

namespace lockstep {

// Runs the forward and backward passes of this rank's parts of one batch, as if each had a rank of
// its own. Each part is a fiber. With no collective in the loss function, the parts run one after
// another and only one holds activations. At a collective, each pauses until all have reached it.
class LogicalBatch {
 public:
  // What outlives a batch.
  struct Kept {
    std::deque<Fiber> fibers;
    // Whether no part has yet shown that the losses have a sound shape.
    bool checks_shape = true;
  };

  // `batches` has the tensors of `shards`. The rows of sharded tables must be fetched.
  LogicalBatch(const LogicalRanks& ranks, OrderedReducer& reducer, Kept& kept,
               const std::vector<BatchShard>& shards, const std::vector<Batch>& batches);
  ~LogicalBatch();
  LogicalBatch(const LogicalBatch&) = delete;
  LogicalBatch& operator=(const LogicalBatch&) = delete;

  // Adds all parts to the reducer. All ranks call it.
  void Run(const LossFunction& loss);

 private:
  enum Call : int8_t { kAbsent, kEnded, kSum, kAllGather };

  struct Part {
    const Batch* batch;
    int64_t samples;
    // Null for a part with no sample, unless it runs to keep its rank among the collectives.
    Fiber* fiber = nullptr;
    Call call = kAbsent;
    // What the part gives the collective, and then what it gets.
    Tensor tensor;
    Range own_rows{};
    LocalLoss loss;
    // What the thread and the leaves hold while the part runs.
    std::vector<internal::GradientSlot> gradients;
    Tape* tape = nullptr;
    LossCount* loss_count = nullptr;
    bool repeats_statistics = false;
  };
  // What a part tells all ranks when it pauses or ends.
  struct Stop {
    int64_t call = kAbsent;
    int64_t rows = 0;
  };

  void Start(Part& part, const LossFunction& loss);
  void Compute(Part& part, const LossFunction& loss);
  void Resume(Part& part);
  void SwapState(Part& part);
  void AddEndedParts();

  // These two run in a part's fiber.
  static Tensor Await(Part& part, Call call, const Tensor& tensor);
  GatheredRows AllGather(Part& part, const Tensor& mine);

  // Every part's Stop, by its number.
  std::vector<Stop> ShareStops() const;
  void ServeSum();
  void ServeAllGather(const std::vector<Stop>& stops);

  const LogicalRanks ranks_;
  OrderedReducer& reducer_;
  Kept& kept_;
  const std::vector<Tensor> leaves_;
  std::vector<Part> parts_;
  size_t fibers_in_use_ = 0;
  size_t parts_added_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_LOGICAL_BATCH_H_
