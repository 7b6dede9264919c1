#ifndef LOCKSTEP_RUNTIME_TRAIN_STATIC_INPUTS_H_
#define LOCKSTEP_RUNTIME_TRAIN_STATIC_INPUTS_H_

#include <cstdint>
#include <vector>

#include "runtime/data/flat_batch.h"

namespace lockstep {

// The fixed memory from which a captured graph reads its batch. With `padded`, it has room for a
// range of numbers of CSR entries or tokens. Otherwise, batches may differ only in their sequences'
// lengths.
class StaticInputs {
 public:
  // Batches with the same description fit the same StaticInputs.
  static std::vector<int64_t> Describe(FlatBatch batch, bool padded);

  StaticInputs(FlatBatch like, bool padded);

  // Copies a batch in, for the next replay.
  void Fill(FlatBatch batch);
  // The batch to give the loss function during the capture.
  Batch StandIn() const;

 private:
  FlatBatch slots_;
  bool padded_;
  bool labels_each_token_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_STATIC_INPUTS_H_
