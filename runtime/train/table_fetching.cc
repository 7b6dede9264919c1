#include "runtime/train/table_fetching.h"

#include <algorithm>
#include <set>
#include <vector>

#include "ops/primitives/arguments.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/storage.h"
#include "runtime/data/sampling.h"
#include "runtime/nn/parameters.h"

namespace lockstep {
namespace {

struct IdCounts {
  bool is_csr = false;
  int64_t entries = 0;
  int64_t distinct = 0;
};

// Counts a feature's ids in some evenly spaced rows, which are the same on every rank.
IdCounts CountIds(const Dataset& data, const std::string& name, int64_t samples) {
  const Tensor rows = NumbersIn({0, std::min(samples, data.size())});
  for (int64_t& row : NumbersOf(rows)) row *= data.size() / rows.size(0);
  const Tensor feature = FeatureNamed(data.Take(rows), name);
  if (!feature.defined() || feature.storage() == Storage::kRowSparse) return {};
  const bool is_csr = feature.storage() == Storage::kCsr;
  std::vector<int64_t> ids =
      Converted(is_csr ? internal::CsrColumns(feature) : feature, DType::kInt64)
          .ToVector<int64_t>();
  std::ranges::sort(ids);
  return {is_csr, std::ssize(ids), std::ranges::unique(ids).begin() - ids.begin()};
}

// A rank receives a pooled sum for each sample of the global batch, or else a row for each distinct
// id of its own part, which `own` counts.
bool Pools(TableExchangeKind kind, const IdCounts& own, int64_t batch_size) {
  // Pooling also sends every entry, where the other exchange sends each id once.
  constexpr int64_t kRowsWorthASum = 2;
  if (kind != TableExchangeKind::kAuto) return kind == TableExchangeKind::kPooled;
  return own.is_csr && own.distinct >= kRowsWorthASum * batch_size;
}

}  // namespace

Tensor FeatureNamed(const Batch& batch, const std::string& name) {
  const auto found = std::ranges::find(batch.features, name, &Feature::name);
  if (found != batch.features.end()) return found->values;
  return name == "inputs" ? batch.inputs : Tensor();
}

TableExchange PlanTableExchange(const World& world, const Module& model, const Dataset& data,
                                int64_t batch_size, TableExchangeKind kind) {
  const int64_t samples = DivideRoundingUp(batch_size, world.size());
  return {world.communicator(), TensorsOf(model.parameters()), [&](const std::string& feature) {
            return Pools(kind, CountIds(data, feature, samples), batch_size);
          }};
}

double ShardedBytesOfStep(const Module& model, const Dataset& data, int64_t samples, int ranks,
                          TableExchangeKind kind) {
  int64_t bytes = 0;
  std::set<std::string> routed;
  for (const auto& [name, table] : model.parameters()) {
    const std::shared_ptr<internal::Shard>& shard = internal::ShardIn(table);
    const int64_t row_bytes =
        shard ? table.size(1) * static_cast<int64_t>(SizeOf(table.dtype())) : 0;
    for (const std::string& feature : shard ? shard->features : std::vector<std::string>()) {
      const IdCounts own = CountIds(data, feature, samples);
      // Tables that share a feature send its ids once.
      const int64_t id_bytes = routed.insert(feature).second ? sizeof(int64_t) : 0;
      if (ranks == 1) {
        bytes += own.distinct * row_bytes;
      } else if (shard->may_pool && Pools(kind, own, samples * ranks)) {
        bytes += samples * ranks * (2 * row_bytes + id_bytes) + own.entries * id_bytes;
      } else {
        bytes += own.distinct * (2 * row_bytes + int64_t{sizeof(int64_t)} + id_bytes);
      }
    }
  }
  return static_cast<double>(bytes) * (ranks == 1 ? 1 : 1 - 1.0 / ranks);
}

}  // namespace lockstep
