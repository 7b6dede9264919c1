#include "ops/tensor/shard.h"

#include <algorithm>
#include <utility>

#include "ops/tensor/tensor_state.h"

namespace lockstep::internal {

Range ShardLayout::LocalRange(int owner, Range units) const {
  const auto count_below = [&](int64_t unit) {
    if (!cuts.empty()) return std::clamp(unit, cuts[owner], cuts[owner + 1]) - cuts[owner];
    const int64_t block = unit / map.ranks;
    return block + (map.IdAt({owner, block}) < unit ? 1 : 0);
  };
  return {count_below(units.begin), count_below(units.end)};
}

Tensor MakeSharded(const Shape& shape, std::shared_ptr<Shard> shard) {
  const Tensor whole = TensorOver(nullptr, shape, shard->local.options());
  whole.state().shard = std::move(shard);
  return whole;
}

const std::shared_ptr<Shard>& ShardIn(const Tensor& tensor) { return tensor.state().shard; }

const Tensor& LocalValues(const Tensor& tensor) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it lives as long as `tensor`.
  return ShardIn(tensor) ? ShardIn(tensor)->local : ValuesOf(tensor);
}

int64_t UnitCount(const Tensor& sharded) {
  return ShardIn(sharded)->layout.cuts.empty() ? sharded.size(0) : sharded.elements();
}

int64_t UnitSize(const Tensor& sharded) {
  return ShardIn(sharded)->layout.cuts.empty() ? sharded.shape().Product(1, sharded.rank()) : 1;
}

}  // namespace lockstep::internal
