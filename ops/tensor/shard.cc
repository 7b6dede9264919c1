#include "ops/tensor/shard.h"

#include <algorithm>
#include <utility>

#include "ops/tensor/tensor_state.h"

namespace lockstep::internal {
namespace {

int64_t LocalRowsBelow(const ShardMap& map, int owner, int64_t id) {
  const int64_t block = id / map.ranks;
  return block + (map.IdAt({owner, block}) < id ? 1 : 0);
}

}  // namespace

Range ShardLayout::LocalRange(int owner, Range units) const {
  const auto count_below = [&](int64_t unit) {
    if (!cuts.empty()) return std::clamp(unit, cuts[owner], cuts[owner + 1]) - cuts[owner];
    return LocalRowsBelow(map, owner, first_row + unit) - LocalRowsBelow(map, owner, first_row);
  };
  return {count_below(units.begin), count_below(units.end)};
}

int64_t ShardLayout::UnitAt(int owner, int64_t local_unit) const {
  if (!cuts.empty()) return cuts[owner] + local_unit;
  if (first_row > 0) local_unit += LocalRowsBelow(map, owner, first_row);
  return map.IdAt({owner, local_unit}) - first_row;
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

Tensor ViewOfRows(const Tensor& tensor, Range rows) {
  const Shape shape = tensor.shape().With(0, rows.size());
  const int64_t width = shape.Product(1, shape.rank());
  const std::shared_ptr<Shard>& whole = ShardIn(tensor);
  if (!whole) return Alias(tensor, shape, rows.begin * width);
  const Range mine = whole->layout.LocalRange(whole->layout.rank, rows);
  Shard part{.layout = whole->layout,
             .local = Alias(whole->local, shape.With(0, mine.size()), mine.begin * width),
             .name = whole->name};
  part.layout.first_row += rows.begin;
  return MakeSharded(shape, std::make_shared<Shard>(std::move(part)));
}

int64_t UnitCount(const Tensor& sharded) {
  return ShardIn(sharded)->layout.cuts.empty() ? sharded.size(0) : sharded.elements();
}

int64_t UnitSize(const Tensor& sharded) {
  return ShardIn(sharded)->layout.cuts.empty() ? sharded.shape().Product(1, sharded.rank()) : 1;
}

}  // namespace lockstep::internal
