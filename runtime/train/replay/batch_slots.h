#ifndef LOCKSTEP_RUNTIME_TRAIN_REPLAY_BATCH_SLOTS_H_
#define LOCKSTEP_RUNTIME_TRAIN_REPLAY_BATCH_SLOTS_H_

#include <cstdint>
#include <vector>

#include "runtime/train/feed/flat_batch.h"

namespace lockstep {

// The memory from which a recording reads its batch. With `padded`, it has room for a range of
// numbers of entries or tokens; otherwise only sequences' lengths may differ among batches.
class BatchSlots {
 public:
  // Batches with the same description fit the same slots.
  static std::vector<int64_t> Describe(FlatBatch batch, bool padded);

  BatchSlots(FlatBatch like, bool padded);

  void Fill(FlatBatch batch);
  // For the loss function, while it is recorded.
  Batch StandIn() const;

 private:
  FlatBatch slots_;
  bool padded_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_REPLAY_BATCH_SLOTS_H_
