// Which samples go where. Nothing here has state, so any rank can work out any batch.

#ifndef LOCKSTEP_RUNTIME_DATA_SAMPLING_H_
#define LOCKSTEP_RUNTIME_DATA_SAMPLING_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "ops/random/random.h"
#include "runtime/data/dataset.h"

namespace lockstep {

// A seeded permutation of [0, size) that is computed and not stored.
class Permutation {
 public:
  Permutation(int64_t size, RandomKey key);
  int64_t operator[](int64_t position) const;

 private:
  uint64_t size_;
  uint64_t key_;
  int low_bits_;
  int high_bits_;
};

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

// One rank's part of `whole`. The parts cover it in order, and differ in size by at most one.
Range ShardOf(Range whole, int rank, int ranks);

// One rank's part of a batch of sequences, as their ascending places in it. The longest go first,
// each to the rank that has the fewest tokens so far.
std::vector<int64_t> BalancedShard(const std::vector<int64_t>& lengths, int rank, int ranks);

// The CPU int64 vector of the numbers in `range`.
Tensor NumbersIn(Range range);

// `data`'s samples `rows`, on `device`.
Batch TakeBatch(const Dataset& data, const Tensor& rows, Device device);

struct DataSplit {
  std::shared_ptr<const Dataset> train;
  std::shared_ptr<const Dataset> valid;
};

// Holds out a seeded sample. Both parts keep the order of `data`, and neither is empty.
// A fraction of 0 holds nothing out, and gives a null `valid`.
DataSplit HoldOut(const std::shared_ptr<const Dataset>& data, double fraction, RandomKey key);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_SAMPLING_H_
