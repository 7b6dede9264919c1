#ifndef LOCKSTEP_RUNTIME_TRAIN_LOGICAL_STEP_H_
#define LOCKSTEP_RUNTIME_TRAIN_LOGICAL_STEP_H_

#include <functional>
#include <vector>

#include "comm/sharded/table_exchange.h"
#include "ops/tensor/trained_parameters.h"
#include "runtime/optim/optimizer.h"
#include "runtime/train/logical_batch.h"

namespace lockstep {

// Runs a step for TrainOptions::logical_ranks, with the same bits on any number of ranks and
// threads. It reads row counts on the host, and so is never captured as a graph.
class LogicalStep {
 public:
  // Gives this rank's parts of each of a step's batches. It is called in order.
  using PartSource = std::function<std::vector<BatchShard>(int64_t number)>;

  LogicalStep(const LogicalRanks& ranks, GradientReducer& reducer, TableExchange& tables,
              Optimizer& optimizer);

  void Run(const LossFunction& loss, int64_t batch_count, const PartSource& source);

 private:
  const LogicalRanks ranks_;
  // It serves only for its parameters, and to share their updated slices.
  GradientReducer& reducer_;
  TableExchange& tables_;
  Optimizer& optimizer_;
  const internal::TrainedParameters trained_;
  LogicalBatch::Kept kept_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_LOGICAL_STEP_H_
