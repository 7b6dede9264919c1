#ifndef LOCKSTEP_RUNTIME_TRAIN_BATCHES_H_
#define LOCKSTEP_RUNTIME_TRAIN_BATCHES_H_

#include <cstdint>
#include <optional>

#include "runtime/data/sampling.h"
#include "runtime/train/train.h"

namespace lockstep {

// This rank's part of each global batch, which depends on the seed, the epoch and the positions in
// the epoch's order, and on nothing that came before.
class Batches {
 public:
  Batches(const World& world, const Dataset& data, const TrainOptions& options);

  // Empty if the rank has no sample of it.
  std::optional<Batch> At(int64_t epoch, Range positions) const;

 private:
  Tensor RowsAt(int64_t epoch, const Tensor& positions) const;
  Tensor LocalPositions(int64_t epoch, Range batch) const;

  const World& world_;
  const Dataset& data_;
  const RandomKey key_;
  const bool shuffle_;
  const bool has_lengths_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_BATCHES_H_
