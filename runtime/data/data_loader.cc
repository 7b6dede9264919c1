#include "runtime/data/data_loader.h"

#include <omp.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "comm/group/job_control.h"
#include "ops/device/timeline.h"

namespace lockstep {
namespace {

std::vector<int64_t> VectorOf(const Tensor& numbers) {
  return {NumbersOf(numbers).begin(), NumbersOf(numbers).end()};
}

Tensor CopyOf(const Tensor& numbers) { return Tensor::FromVector(VectorOf(numbers)); }

Tensor PositionsFrom(int64_t first, std::vector<int64_t> places) {
  for (int64_t& place : places) place += first;
  return Tensor::FromVector(std::move(places));
}

}  // namespace

DataLoader::DataLoader(const World& world, const Dataset& data, const LoaderOptions& options)
    : world_(world),
      data_(data),
      options_(options),
      key_(options.seed),
      has_lengths_(data.Lengths(NumbersIn({0, 1})).defined()),
      for_gpu_(world.device() == Device::kCuda) {
  if (for_gpu_ && options.keep_data_on_gpu) {
    const TimeoutScope timeout(world.communicator(), TimeoutPolicy::kLong);
    resident_ = DeviceDataset::IfItFits(data, world.device());
  }
  if ((for_gpu_ || world.can_overlap()) && (resident_.has_value() || data.IsThreadSafe()))
    helper_ = std::make_unique<OverlapQueue>(world.device());
}

BatchShard DataLoader::At(int64_t epoch, Range positions) {
  if (helper_) helper_->Join();
  const bool is_ready = next_.epoch == epoch && next_.positions == positions;
  BatchShard shard = (is_ready ? std::exchange(next_, {}) : Take(epoch, positions)).shard;
  if (helper_) {
    const int64_t begin = positions.end % options_.epoch_size;
    TakeAhead(epoch + (begin == 0 ? 1 : 0),
              {begin, std::min(begin + options_.batch_size, options_.epoch_size)});
  }
  MoveToDevice(shard);
  return shard;
}

std::vector<BatchShard> DataLoader::PartsAt(int64_t epoch, Range positions, Range own,
                                            int64_t parts) {
  Prefetch(epoch, positions);
  std::vector<std::vector<int64_t>> by_length;
  if (has_lengths_) by_length = PartsOfSimilarLength(LengthsAt(epoch, positions), parts);
  std::vector<BatchShard> shards;
  for (int64_t part = own.begin; part < own.end; ++part) {
    const Tensor mine =
        has_lengths_
            ? PositionsFrom(positions.begin, std::move(by_length[part]))
            : NumbersIn(ShardOf(positions, static_cast<int>(part), static_cast<int>(parts)));
    MoveToDevice(shards.emplace_back(ShardAt(epoch, mine, positions.size())));
  }
  return shards;
}

void DataLoader::MoveToDevice(BatchShard& shard) {
  shard.batch.MoveTo(world_.device());
  if (resident_.has_value()) resident_->Gather(shard.batch);
}

void DataLoader::TakeAhead(int64_t epoch, Range positions) {
  const auto take = [this, epoch, positions, room = for_gpu_ ? copier_.Reserve() : Tensor()] {
    omp_set_num_threads(1);
    next_ = Take(epoch, positions);
    if (for_gpu_) copier_.Deliver(next_.shard.batch, room);
  };
  helper_->Submit(Timeline::Aside(Task::kData, take));
}

DataLoader::Taken DataLoader::Take(int64_t epoch, Range positions) {
  Prefetch(epoch, positions);
  return {epoch, positions, ShardAt(epoch, LocalPositions(epoch, positions), positions.size())};
}

BatchShard DataLoader::ShardAt(int64_t epoch, const Tensor& mine, int64_t global_samples) const {
  const Tensor rows = RowsAt(epoch, mine);
  // A program's own Dataset need not be able to take no rows.
  const auto take = [&] {
    return rows.elements() > 0 ? data_.Take(rows) : WithNoSamples(data_.Take(NumbersIn({0, 1})));
  };
  FlatBatch batch = resident_.has_value() ? resident_->Plan(rows) : FlatBatch::Of(take(), for_gpu_);
  batch.noise = {key_.Fork("noise"), CopyOf(mine)};
  for (int64_t& position : NumbersOf(batch.noise.positions)) position += epoch * data_.size();
  return {std::move(batch), mine.elements(), global_samples};
}

// Without shuffling, the operating system reads ahead by itself.
void DataLoader::Prefetch(int64_t epoch, Range positions) {
  if (!options_.shuffle || resident_.has_value()) return;
  const bool is_first = !std::exchange(has_prefetched_, true) || positions.begin == 0;
  OrderOf(epoch).ForEachRunAhead(positions, is_first,
                                 [&](Range rows) { data_.Prefetch(rows.begin, rows.end); });
}

EpochOrder DataLoader::OrderOf(int64_t epoch) const {
  return {data_.size(), key_.Fork("shuffle").Fork(epoch)};
}

Tensor DataLoader::RowsAt(int64_t epoch, const Tensor& positions) const {
  if (!options_.shuffle) return positions;
  const Tensor rows = CopyOf(positions);
  OrderOf(epoch).Apply(NumbersOf(rows));
  return rows;
}

std::vector<int64_t> DataLoader::LengthsAt(int64_t epoch, Range batch) const {
  const Tensor rows = RowsAt(epoch, NumbersIn(batch));
  return VectorOf(resident_.has_value() ? resident_->Lengths(rows) : data_.Lengths(rows));
}

Tensor DataLoader::LocalPositions(int64_t epoch, Range batch) const {
  if (world_.size() == 1 || !has_lengths_)
    return NumbersIn(ShardOf(batch, world_.rank(), world_.size()));
  return PositionsFrom(batch.begin,
                       BalancedShard(LengthsAt(epoch, batch), world_.rank(), world_.size()));
}

}  // namespace lockstep
