#include "runtime/job/memory_plan.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "comm/group/plain_collectives.h"
#include "ops/device/backend.h"
#include "runtime/optim/optimizer.h"
#include "runtime/train/preflight.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

// The bytes of a model's weights, dense gradients and optimizer state.
struct MemoryNeed {
  double parameters = 0;
  // What every rank holds, and what they share out, over all ranks.
  double replicated = 0;
  double shared_out = 0;
  // The part of `replicated` that several ranks could share out.
  double shardable = 0;

  double OfRank(int ranks) const { return replicated + shared_out / ranks; }
};

MemoryNeed NeedOf(const BuiltInModel& model, const World& world, TableLayout tables,
                  const TrainOptions* training) {
  const TrainOptions options = training != nullptr ? *training : TrainOptions();
  const std::vector<OptimizerOptions> optimizers = OptimizersOf(options);
  const Module shapes = ShapesOfNetwork(model, world, tables);
  const std::vector<Parameter> parameters = ParametersToTrain(shapes, options);
  const bool slices = ShardsOptimizer(parameters, options, world.size());
  const bool could_slice = ShardsOptimizer(parameters, options, /*ranks=*/2);
  MemoryNeed need;
  double largest_gradient = 0;
  for (const Parameter& parameter : parameters) {
    const auto bytes = [](int64_t elements) {
      return static_cast<double>(elements) * sizeof(float);
    };
    const double weights = bytes(parameter.shape.elements());
    const double state = training == nullptr || parameter.frozen
                             ? 0
                             : bytes(StateElements(optimizers[parameter.group], parameter.tensor,
                                                   parameter.is_table));
    need.parameters += weights / sizeof(float);
    (parameter.is_sharded() ? need.shared_out : need.replicated) += weights;
    (parameter.is_sharded() || (slices && !parameter.is_table) ? need.shared_out
                                                               : need.replicated) += state;
    const double gradient =
        training == nullptr || parameter.frozen || parameter.is_table ? 0 : weights;
    need.replicated += gradient;
    largest_gradient = std::max(largest_gradient, gradient);
    if (parameter.is_table && !parameter.is_sharded()) need.shardable += weights + state;
    if (!parameter.is_table && could_slice && !slices) need.shardable += state;
  }
  for (const NamedTensor& buffer : shapes.buffers())
    need.replicated += static_cast<double>(buffer.tensor.byte_size());
  // A gradient is computed beside its bucket, and then copied in.
  need.replicated += largest_gradient;
  return need;
}

double MemoryOfRank(const World& world) {
  if (world.device() != Device::kCpu)
    return static_cast<double>(BackendOf(world.device()).Memory().total);
  return static_cast<double>(UsableMemoryBytes()) / world.ranks_on_host();
}

Error TooLarge(const World& world, const MemoryNeed& need, bool is_kept_replicated) {
  const bool on_cpu = world.device() == Device::kCpu;
  const double memory = MemoryOfRank(world);
  const double scale = (on_cpu ? world.ranks_on_host() : 1) * 0x1p-30;
  // A tenth is left for batches, buffers and the rest.
  const double room = 0.9 * memory - (need.replicated - need.shardable);
  std::string advice;
  if (room > 0) {
    const double each = on_cpu ? world.ranks_on_host() : 1;
    const double hosts = std::ceil((need.shared_out + need.shardable) / room / each);
    advice = absl::StrFormat(
        "%s would fit on %.0f ranks%s. ",
        is_kept_replicated ? "With train.tables = \"sharded\" they" : "Sharded, they", hosts * each,
        on_cpu ? absl::StrFormat(", on %.0f such hosts", hosts) : "");
  }
  const bool is_mostly_tables = need.shared_out + need.shardable > need.replicated - need.shardable;
  return BadInput(absl::StrFormat(
      "the model's %.0f parameters need %.1f GiB on this %s, which has %.1f GiB. %s the sizes "
      "under [model]%s",
      need.parameters, need.OfRank(world.size()) * scale, on_cpu ? "host" : "GPU", memory * scale,
      advice.empty() ? "Lower" : advice + "Or else lower",
      is_mostly_tables ? "; for LibSVM, model.features is by default the largest index plus one. "
                         "Of the adaptive optimizers, rowwise_adagrad needs the least"
                       : ""));
}

}  // namespace

TableLayout PlanMemory(const BuiltInModel& model, const World& world, TableLayout wanted,
                       const TrainOptions* training) {
  // Predicting from a replica needs no exchange, so only tables worth the memory are sharded.
  constexpr double kMostReplicatedToPredict = 64 << 20;
  const auto need_in = [&](TableLayout tables) { return NeedOf(model, world, tables, training); };
  TableLayout tables = wanted;
  if (wanted == TableLayout::kAuto) {
    // These settings say how replicated tables travel.
    const bool prefers_replicas =
        training != nullptr ? training->exchange.sparse_algorithm != SparseAlgorithm::kAuto ||
                                  training->exchange.compression == Compression::kBfloat16
                            : need_in(TableLayout::kAuto).shared_out <= kMostReplicatedToPredict;
    if (prefers_replicas) tables = TableLayout::kReplicated;
    const bool is_tight = need_in(tables).OfRank(world.size()) > MemoryOfRank(world) / 2;
    if (IsTrueOnAnyRank(world.communicator(), is_tight)) tables = TableLayout::kSharded;
  }
  const MemoryNeed need = need_in(tables);
  if (need.OfRank(world.size()) > MemoryOfRank(world))
    throw TooLarge(world, need, wanted == TableLayout::kReplicated && need.shardable > 0);
  return tables;
}

}  // namespace lockstep
