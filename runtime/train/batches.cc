#include "runtime/train/batches.h"

#include <span>
#include <utility>
#include <vector>

namespace lockstep {
namespace {

std::span<int64_t> NumbersOf(const Tensor& vector) {
  return {vector.data<int64_t>(), static_cast<size_t>(vector.elements())};
}

}  // namespace

Batches::Batches(const World& world, const Dataset& data, const TrainOptions& options)
    : world_(world),
      data_(data),
      key_(options.seed),
      shuffle_(options.shuffle),
      has_lengths_(data.Lengths(NumbersIn({0, 1})).defined()) {}

std::optional<Batch> Batches::At(int64_t epoch, Range positions) const {
  const Tensor mine = LocalPositions(epoch, positions);
  if (mine.elements() == 0) return std::nullopt;
  Batch batch = TakeBatch(data_, RowsAt(epoch, mine), world_.device());
  const Tensor positions_in_run = mine.Clone();
  for (int64_t& position : NumbersOf(positions_in_run)) position += epoch * data_.size();
  batch.noise = {key_.Fork("noise"), positions_in_run.To(world_.device())};
  return batch;
}

Tensor Batches::RowsAt(int64_t epoch, const Tensor& positions) const {
  if (!shuffle_) return positions;
  const Permutation order(data_.size(), key_.Fork("shuffle").Fork(epoch));
  const Tensor rows = positions.Clone();
  for (int64_t& row : NumbersOf(rows)) row = order[row];
  return rows;
}

Tensor Batches::LocalPositions(int64_t epoch, Range batch) const {
  if (world_.size() == 1 || !has_lengths_)
    return NumbersIn(ShardOf(batch, world_.rank(), world_.size()));
  const Tensor lengths = data_.Lengths(RowsAt(epoch, NumbersIn(batch)));
  std::vector<int64_t> positions =
      BalancedShard(lengths.ToVector<int64_t>(), world_.rank(), world_.size());
  for (int64_t& position : positions) position += batch.begin;
  return Tensor::FromVector(std::move(positions));
}

}  // namespace lockstep
