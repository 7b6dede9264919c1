// The order of samples in an epoch, and how ranks share them. Nothing here has state, so any rank
// can work out any batch.

#ifndef LOCKSTEP_RUNTIME_DATA_SAMPLING_H_
#define LOCKSTEP_RUNTIME_DATA_SAMPLING_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ops/base/range.h"
#include "ops/random/random.h"
#include "runtime/data/dataset.h"

namespace lockstep {

// The top `bits` bits of a 64-bit hash.
inline uint64_t Scramble(uint64_t value, int bits) {
  value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
  return value >> (64 - bits);
}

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

// A shuffled order of an epoch's samples that is quick to read from a disk. Blocks of neighbouring
// rows are shuffled, and then the rows in each window of blocks, so only a window or two need be in
// memory. Up to one window, that is a plain shuffle.
class EpochOrder {
 public:
  static constexpr int64_t kBlockRows = 512;
  static constexpr int64_t kWindowRows = 512 * kBlockRows;

  EpochOrder(int64_t size, RandomKey key);

  // Replaces each position with its row.
  void Apply(std::span<int64_t> positions) const;
  // Visits the runs of neighbouring rows that must be read ahead for `positions`, about a window
  // before they are needed. With `is_first`, that includes the window that holds them.
  void ForEachRunAhead(Range positions, bool is_first,
                       const std::function<void(Range)>& visit) const;

 private:
  int64_t WindowOf(int64_t position) const { return position / window_rows_; }
  // The row at `place`, once the blocks are shuffled and before the rows in a window are.
  int64_t RowAt(int64_t place) const;

  int64_t size_;
  RandomKey key_;
  int64_t window_rows_;
  Permutation blocks_;
  // An offset added to all rows, so that blocks have other bounds in each epoch.
  int64_t rotation_;
};

// One rank's part of `whole`. The parts cover it in order, and differ in size by at most one.
Range ShardOf(Range whole, int rank, int ranks);

// One rank's part of a batch of sequences, as their ascending places in it. The longest go first,
// each to the rank that has the fewest tokens so far.
std::vector<int64_t> BalancedShard(const std::vector<int64_t>& lengths, int rank, int ranks);

// Cuts a batch of sequences into parts with about as many tokens each, and gives their ascending
// places in it. A part's sequences have similar lengths, so a recurrent layer takes few steps.
std::vector<std::vector<int64_t>> PartsOfSimilarLength(const std::vector<int64_t>& lengths,
                                                       int64_t parts);

// The CPU int64 vector of the numbers in `range`.
Tensor NumbersIn(Range range);

// The elements of a CPU int64 vector.
inline std::span<int64_t> NumbersOf(const Tensor& vector) {
  return {vector.data<int64_t>(), static_cast<size_t>(vector.elements())};
}

// A data set of the samples of `data` in `range`.
std::shared_ptr<const Dataset> PartOf(std::shared_ptr<const Dataset> data, Range range);

// A data set of the samples of `data` at `rows`, which ascend.
std::shared_ptr<const Dataset> RowsOf(std::shared_ptr<const Dataset> data,
                                      std::vector<int64_t> rows);

struct DataSplit {
  std::shared_ptr<const Dataset> train;
  std::shared_ptr<const Dataset> valid;
};

// Holds out one seeded row from each of some equal stretches. Both parts keep the order of `data`,
// and neither is empty. A fraction of 0 holds nothing out, and gives a null `valid`.
DataSplit HoldOut(const std::shared_ptr<const Dataset>& data, double fraction, RandomKey key);

// Holds out `rows`, which ascend, and must be some of the data but not all.
DataSplit HoldOutRows(const std::shared_ptr<const Dataset>& data, std::vector<int64_t> rows);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_SAMPLING_H_
