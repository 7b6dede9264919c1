#ifndef LOCKSTEP_RUNTIME_TRAIN_DATA_LOADER_H_
#define LOCKSTEP_RUNTIME_TRAIN_DATA_LOADER_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "comm/group/overlap_queue.h"
#include "runtime/data/device_dataset.h"
#include "runtime/data/pinned_copier.h"
#include "runtime/data/sampling.h"
#include "runtime/train/train.h"

namespace lockstep {

// This rank's part of each global batch, which depends on the seed, the epoch and the positions in
// the epoch's order, and on nothing that came before. The disk is asked for rows a window ahead,
// and where a core or a stream is free, the batch that should come next is taken during the step.
class DataLoader {
 public:
  DataLoader(const World& world, const Dataset& data, const TrainOptions& options,
             bool gives_empty);

  // On the device. Nothing if the rank has no sample of it, unless it `gives_empty` batches.
  std::optional<FlatBatch> At(int64_t epoch, Range positions);

 private:
  struct Taken {
    int64_t epoch = -1;
    Range positions{};
    // It may have yet to be moved and gathered.
    std::optional<FlatBatch> batch;
  };

  Taken Take(int64_t epoch, Range positions);
  void TakeAhead(int64_t epoch, Range positions);
  void Prefetch(int64_t epoch, Range positions);
  EpochOrder OrderOf(int64_t epoch) const;
  Tensor RowsAt(int64_t epoch, const Tensor& positions) const;
  Tensor LocalPositions(int64_t epoch, Range batch) const;

  const World& world_;
  const Dataset& data_;
  const RandomKey key_;
  const bool shuffle_;
  const int64_t batch_size_;
  const bool has_lengths_;
  const bool for_gpu_;
  const bool gives_empty_;
  bool has_prefetched_ = false;
  std::optional<DeviceDataset> resident_;
  PinnedCopier copier_;
  Taken next_;
  // Last, so that it finishes its task before the rest goes.
  std::unique_ptr<OverlapQueue> helper_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_DATA_LOADER_H_
