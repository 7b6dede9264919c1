#include "runtime/train/evaluate.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "ops/shape/shape_ops.h"
#include "runtime/checkpoint/run_fingerprint.h"
#include "runtime/data/flat_batch.h"
#include "runtime/data/sampling.h"
#include "runtime/nn/parameters.h"
#include "runtime/train/metric_sums.h"
#include "runtime/train/table_fetching.h"

namespace lockstep {
namespace {

constexpr int64_t kBatchRows = 1024;
// Bounds the memory of a batch of sequences, which may have a whole vocabulary's logits a token.
constexpr int64_t kBatchTokens = 4096;
// And of images, whose activations are many times their size.
constexpr int64_t kBatchPixels = 1 << 16;

int64_t RowsInABatch(const Dataset& data) {
  const Tensor sample = data.Take(NumbersIn({0, 1})).inputs;
  if (!sample.defined() || sample.rank() != 4) return kBatchRows;
  return std::clamp<int64_t>(kBatchPixels / std::max<int64_t>(sample.size(1) * sample.size(2), 1),
                             1, kBatchRows);
}

std::vector<Range> CutIntoBatches(const Dataset& data) {
  const int64_t rows = RowsInABatch(data);
  std::vector<Range> batches;
  for (int64_t begin = 0; begin < data.size(); begin = batches.back().end) {
    Range& batch = batches.emplace_back(begin, std::min(begin + rows, data.size()));
    const Tensor lengths = data.Lengths(NumbersIn(batch));
    if (!lengths.defined()) continue;
    std::vector<int64_t> ends = lengths.ToVector<int64_t>();
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    batch.end =
        begin + (std::upper_bound(ends.begin() + 1, ends.end(), kBatchTokens) - ends.begin());
  }
  return batches;
}

}  // namespace

Tensor Predict(const World& world, const Dataset& data,
               const std::function<Tensor(const Batch&)>& model) {
  return Predict(world, Module(), data, model);
}

Tensor Predict(const World& world, const Module& module, const Dataset& data,
               const std::function<Tensor(const Batch&)>& model) {
  if (data.size() == 0) throw BadInput("Predict: the data set is empty");
  if (world.size() > 1) RequireOnAllRanks(world.communicator(), FingerprintOfData(data));
  // The exchange of rows gives the very bits that a replicated table does.
  TableExchange tables(world.communicator(), TensorsOf(module.parameters()));
  const auto apply = [&](Range rows) {
    const Batch batch = MoveBatch(data.Take(NumbersIn(rows)), world.device());
    const TableExchange::Fetch fetch(
        tables, [&](const std::string& name) { return FeatureNamed(batch, name); });
    const Tensor outputs = model(batch);
    if (outputs.rank() == 0 || outputs.size(0) != rows.size()) {
      throw BadInput("Predict: the model gave shape ", outputs.shape(), " for ", rows.size(),
                     " rows");
    }
    return outputs.Detach().To(Device::kCpu);
  };

  const std::vector<Range> batches = CutIntoBatches(data);
  const Range mine = ShardOf({0, std::ssize(batches)}, world.rank(), world.size());
  std::vector<Tensor> outputs;
  for (int64_t batch = mine.begin; batch < mine.end; ++batch)
    outputs.push_back(apply(batches[batch]));
  // A rank with no batch still has to know the type and width of the others' rows, and one with
  // fewer batches than they have still has to serve them its shards.
  const int64_t most = tables.empty() ? 1 : DivideRoundingUp(std::ssize(batches), world.size());
  while (std::ssize(outputs) < most) outputs.push_back(Slice(apply({0, 1}), 0, 0, 0));
  return world.communicator().AllGather(Concatenate(outputs));
}

Metrics BinaryMetrics(const Tensor& logits, const Tensor& labels) {
  MetricSums tally;
  tally.AddBinary(logits, labels);
  return std::move(tally).Finish();
}

Metrics ClassMetrics(const World& world, const Dataset& data,
                     const std::function<Tensor(const Batch&)>& model,
                     const CrossEntropyOptions& options) {
  return ClassMetrics(world, Module(), data, model, options);
}

Metrics ClassMetrics(const World& world, const Module& module, const Dataset& data,
                     const std::function<Tensor(const Batch&)>& model,
                     const CrossEntropyOptions& options) {
  MetricSums tally;
  tally.AddClasses(world, module, data, model, options);
  return std::move(tally).Finish();
}

Metrics RegressionMetrics(const Tensor& predictions, const Tensor& targets) {
  MetricSums tally;
  tally.AddRegression(predictions, targets);
  return std::move(tally).Finish();
}

}  // namespace lockstep
