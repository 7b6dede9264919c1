#include "runtime/data/sampling.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>
#include <utility>
#include <vector>

#include "ops/sparse/sparse.h"
#include "runtime/checkpoint/checksum.h"

namespace lockstep {
namespace {

// The top `bits` bits of a 64-bit hash.
uint64_t Scramble(uint64_t value, int bits) {
  value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
  return value >> (64 - bits);
}

class Subset final : public Dataset {
 public:
  Subset(std::shared_ptr<const Dataset> whole, std::vector<int64_t> rows)
      : whole_(std::move(whole)), rows_(Tensor::FromVector(std::move(rows))) {}

  int64_t size() const override { return rows_.size(0); }
  Batch Take(const Tensor& rows) const override { return whole_->Take(TakeRows(rows_, rows)); }
  Tensor Lengths(const Tensor& rows) const override {
    return whole_->Lengths(TakeRows(rows_, rows));
  }
  uint32_t Fingerprint() const override {
    return whole_->Fingerprint() ^ Checksum().Add(rows_).value();
  }

 private:
  std::shared_ptr<const Dataset> whole_;
  Tensor rows_;
};

}  // namespace

Permutation::Permutation(int64_t size, RandomKey key) : size_(size), key_(key.bits()) {
  // Halves of a bit or two would mix poorly.
  const int bits = std::max<int>(8, std::bit_width(size_ - 1));
  low_bits_ = bits / 2;
  high_bits_ = bits - low_bits_;
}

// A Feistel network permutes the numbers below the next power of two. Applying it again until the
// result is in range permutes those below `size`.
int64_t Permutation::operator[](int64_t position) const {
  constexpr uint64_t kRoundStep = 0x9E3779B97F4A7C15;
  uint64_t value = position;
  do {
    uint64_t low = value & ((uint64_t{1} << low_bits_) - 1);
    uint64_t high = value >> low_bits_;
    for (uint64_t round = 0; round < 6; round += 2) {
      high ^= Scramble(key_ + round * kRoundStep + low, high_bits_);
      low ^= Scramble(key_ + (round + 1) * kRoundStep + high, low_bits_);
    }
    value = high << low_bits_ | low;
  } while (value >= size_);
  return static_cast<int64_t>(value);
}

Range ShardOf(Range whole, int rank, int ranks) {
  const auto start = [&](int64_t part) {
    return whole.begin + whole.size() / ranks * part + std::min(part, whole.size() % ranks);
  };
  return {start(rank), start(rank + 1)};
}

std::vector<int64_t> BalancedShard(const std::vector<int64_t>& lengths, int rank, int ranks) {
  std::vector<int64_t> longest_first(lengths.size());
  std::iota(longest_first.begin(), longest_first.end(), 0);
  std::ranges::stable_sort(longest_first, std::greater<>(), [&](int64_t i) { return lengths[i]; });
  std::set<std::pair<int64_t, int>> loads;
  for (int other = 0; other < ranks; ++other) loads.emplace(0, other);
  std::vector<int64_t> mine;
  for (const int64_t place : longest_first) {
    auto lightest = loads.extract(loads.begin());
    auto& [load, owner] = lightest.value();
    if (owner == rank) mine.push_back(place);
    load += std::max<int64_t>(lengths[place], 1);
    loads.insert(std::move(lightest));
  }
  std::ranges::sort(mine);
  return mine;
}

Tensor NumbersIn(Range range) {
  const Tensor numbers = Tensor::Empty({range.size()}, {DType::kInt64});
  std::iota(numbers.data<int64_t>(), numbers.data<int64_t>() + range.size(), range.begin);
  return numbers;
}

Batch TakeBatch(const Dataset& data, const Tensor& rows, Device device) {
  Batch batch = data.Take(rows);
  batch.inputs = batch.inputs.To(device);
  if (batch.labels.defined()) batch.labels = batch.labels.To(device);
  return batch;
}

DataSplit HoldOut(const std::shared_ptr<const Dataset>& data, double fraction, RandomKey key) {
  if (fraction == 0) return {.train = data};
  const int64_t size = data->size();
  const int64_t held_out = std::llround(fraction * static_cast<double>(size));
  if (held_out <= 0 || held_out >= size) {
    throw BadInput("a valid_fraction of ", fraction, " leaves none of the ", size, " rows for ",
                   held_out <= 0 ? "validation" : "training");
  }
  const Permutation order(size, key);
  std::vector<int64_t> train;
  std::vector<int64_t> valid;
  for (int64_t row = 0; row < size; ++row) (order[row] < held_out ? valid : train).push_back(row);
  return {std::make_shared<Subset>(data, std::move(train)),
          std::make_shared<Subset>(data, std::move(valid))};
}

}  // namespace lockstep
