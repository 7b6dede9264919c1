#ifndef LOCKSTEP_RUNTIME_TRAIN_STATIC_INPUTS_H_
#define LOCKSTEP_RUNTIME_TRAIN_STATIC_INPUTS_H_

#include <cstdint>
#include <vector>

#include "runtime/data/flat_batch.h"

namespace lockstep {

// The memory from which a recording reads its batch. With `padded`, it has room for a range of
// numbers of entries or tokens; otherwise only sequences' lengths may differ among batches.
class StaticInputs {
 public:
  // Batches with the same description fit the same slots.
  static std::vector<int64_t> Describe(FlatBatch batch, bool padded);

  StaticInputs(FlatBatch like, bool padded);

  void Fill(FlatBatch batch);
  // For the loss function, while it is recorded.
  Batch StandIn() const;

 private:
  FlatBatch slots_;
  bool padded_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_STATIC_INPUTS_H_
