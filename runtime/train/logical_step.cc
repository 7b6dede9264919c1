#include "runtime/train/logical_step.h"

#include "ops/device/timeline.h"
#include "ops/primitives/fixed_order.h"
#include "runtime/train/table_fetching.h"

namespace lockstep {

LogicalStep::LogicalStep(const LogicalRanks& ranks, GradientReducer& reducer, TableExchange& tables,
                         Optimizer& optimizer)
    : ranks_(ranks),
      reducer_(reducer),
      tables_(tables),
      optimizer_(optimizer),
      trained_(LeavesOf(reducer.parameters())) {}

void LogicalStep::Run(const LossFunction& loss, int64_t batch_count, const PartSource& source) {
  const internal::TrainedParameters::Scope freeze_the_rest(trained_);
  OrderedReducer sums(ranks_, reducer_.parameters());
  for (int64_t number = 0; number < batch_count; ++number) {
    Timeline::Begin(Task::kData);
    const std::vector<BatchShard> shards = source(number);
    std::vector<Batch> batches;
    batches.reserve(shards.size());
    for (const BatchShard& shard : shards) batches.push_back(shard.batch.Whole());
    Timeline::Begin(Task::kForward);
    const TableExchange::Fetch fetch(
        tables_, std::ssize(batches),
        [&](int64_t part, const std::string& name) { return FeatureNamed(batches[part], name); });
    {
      const internal::FixedOrderScope in_order;
      LogicalBatch(ranks_, sums, kept_, shards, batches).Run(loss);
    }
    if (ranks_.communicator.size() > 1) Timeline::Begin(Task::kExchange);
    sums.EndBatch();
  }
  Timeline::Begin(Task::kUpdate);
  optimizer_.Step(sums.Finish());
  reducer_.AllGatherWeights();
}

}  // namespace lockstep
