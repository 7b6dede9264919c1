#include "runtime/train/batches.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace lockstep {

Batches::Batches(const World& world, const Dataset& data, const TrainOptions& options)
    : world_(world),
      data_(data),
      key_(options.seed),
      shuffle_(options.shuffle),
      batch_size_(std::min(options.batch_size, data.size())),
      has_lengths_(data.Lengths(NumbersIn({0, 1})).defined()) {
  if (world.can_overlap() && data.IsThreadSafe())
    helper_ = std::make_unique<OverlapQueue>(Device::kCpu);
}

std::optional<Batch> Batches::At(int64_t epoch, Range positions) {
  if (helper_) helper_->Join();
  const bool is_ready = next_.epoch == epoch && next_.positions == positions;
  const Taken taken = is_ready ? std::exchange(next_, {}) : Take(epoch, positions);
  if (helper_) {
    const int64_t begin = positions.end % data_.size();
    const Range after{begin, std::min(begin + batch_size_, data_.size())};
    helper_->Submit(
        [this, epoch, after] { next_ = Take(epoch + (after.begin == 0 ? 1 : 0), after); });
  }
  if (!taken.batch.has_value()) return std::nullopt;
  return MoveBatch(*taken.batch, world_.device());
}

Batches::Taken Batches::Take(int64_t epoch, Range positions) {
  Prefetch(epoch, positions);
  const Tensor mine = LocalPositions(epoch, positions);
  if (mine.elements() == 0) return {epoch, positions};
  Batch batch = data_.Take(RowsAt(epoch, mine));
  const Tensor positions_in_run = mine.Clone();
  for (int64_t& position : NumbersOf(positions_in_run)) position += epoch * data_.size();
  batch.noise = {key_.Fork("noise"), positions_in_run};
  return {epoch, positions, batch};
}

// In the files' order, the kernel reads ahead by itself.
void Batches::Prefetch(int64_t epoch, Range positions) {
  if (!shuffle_) return;
  const bool is_first = !std::exchange(has_prefetched_, true) || positions.begin == 0;
  OrderOf(epoch).ForEachRunAhead(positions, is_first,
                                 [&](Range rows) { data_.Prefetch(rows.begin, rows.end); });
}

EpochOrder Batches::OrderOf(int64_t epoch) const {
  return {data_.size(), key_.Fork("shuffle").Fork(epoch)};
}

Tensor Batches::RowsAt(int64_t epoch, const Tensor& positions) const {
  if (!shuffle_) return positions;
  const Tensor rows = positions.Clone();
  OrderOf(epoch).Apply(NumbersOf(rows));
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
