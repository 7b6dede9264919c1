#ifndef LOCKSTEP_RUNTIME_DATA_DATA_LOADER_H_
#define LOCKSTEP_RUNTIME_DATA_DATA_LOADER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "comm/group/overlap_queue.h"
#include "runtime/data/device_dataset.h"
#include "runtime/data/pinned_copier.h"
#include "runtime/data/sampling.h"
#include "runtime/world/world.h"

namespace lockstep {

struct LoaderOptions {
  uint64_t seed = 1;
  bool shuffle = true;
  // The samples of all ranks in a batch, and in an epoch. Neither exceeds the data set's size.
  int64_t batch_size = 0;
  int64_t epoch_size = 0;
  bool keep_data_on_gpu = true;
};

// One rank's part of a global batch.
struct BatchShard {
  FlatBatch batch;
  // This rank's samples, which may be none, and those of all ranks.
  int64_t samples = 0;
  int64_t global_samples = 0;
};

// Gives this rank's part of each global batch. A batch depends on the seed, the epoch and its
// positions in the epoch's order, and on nothing that came before. The disk is asked for rows ahead
// of their use, and where a core or a stream is free, the next batch is taken during the step.
class DataLoader {
 public:
  DataLoader(const World& world, const Dataset& data, const LoaderOptions& options);

  // This rank's part, on its device, of the batch at `positions` in the order of `epoch`.
  BatchShard At(int64_t epoch, Range positions);
  // The parts `own`, of `parts` into which that batch is cut by a rule that ignores the ranks.
  std::vector<BatchShard> PartsAt(int64_t epoch, Range positions, Range own, int64_t parts);

 private:
  struct Taken {
    int64_t epoch = -1;
    Range positions{};
    // This rank's part of the batch, which may have yet to be moved to the device and gathered
    // there.
    BatchShard shard;
  };

  Taken Take(int64_t epoch, Range positions);
  // `mine` has some of a batch's positions.
  BatchShard ShardAt(int64_t epoch, const Tensor& mine, int64_t global_samples) const;
  void MoveToDevice(BatchShard& shard);
  void TakeAhead(int64_t epoch, Range positions);
  void Prefetch(int64_t epoch, Range positions);
  EpochOrder OrderOf(int64_t epoch) const;
  Tensor RowsAt(int64_t epoch, const Tensor& positions) const;
  std::vector<int64_t> LengthsAt(int64_t epoch, Range batch) const;
  Tensor LocalPositions(int64_t epoch, Range batch) const;

  const World& world_;
  const Dataset& data_;
  const LoaderOptions options_;
  const RandomKey key_;
  const bool has_lengths_;
  const bool for_gpu_;
  bool has_prefetched_ = false;
  std::optional<DeviceDataset> resident_;
  PinnedCopier copier_;
  Taken next_;
  // The thread that takes the next batch. It is last, so that it stops before the rest is
  // destroyed.
  std::unique_ptr<OverlapQueue> helper_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_DATA_LOADER_H_
