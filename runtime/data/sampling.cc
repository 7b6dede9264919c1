#include "runtime/data/sampling.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

namespace lockstep {
namespace {

constexpr uint64_t kOddStep = 0x9E3779B97F4A7C15;

int64_t MultiplyAndDivide(int64_t a, int64_t b, int64_t divisor) {
  return static_cast<int64_t>(static_cast<__int128_t>(a) * b / divisor);
}

class Subset final : public Dataset {
 public:
  // `row_of` ascends. `identity` tells this subset from others.
  Subset(std::shared_ptr<const Dataset> whole, int64_t size, std::function<int64_t(int64_t)> row_of,
         uint64_t identity)
      : whole_(std::move(whole)), size_(size), row_of_(std::move(row_of)), identity_(identity) {}

  int64_t size() const override { return size_; }
  Batch Take(const Tensor& rows) const override { return whole_->Take(InWhole(rows)); }
  Tensor Lengths(const Tensor& rows) const override { return whole_->Lengths(InWhole(rows)); }
  uint32_t Fingerprint() const override { return whole_->Fingerprint() ^ Scramble(identity_, 32); }
  void Prefetch(int64_t begin, int64_t end) const override {
    whole_->Prefetch(row_of_(begin), row_of_(end - 1) + 1);
  }
  bool IsThreadSafe() const override { return whole_->IsThreadSafe(); }
  std::optional<int64_t> BytesToCopy() const override { return whole_->BytesToCopy(); }

 private:
  Tensor InWhole(const Tensor& rows) const {
    const Tensor mapped = rows.Clone();
    for (int64_t& row : NumbersOf(mapped)) row = row_of_(row);
    return mapped;
  }

  std::shared_ptr<const Dataset> whole_;
  int64_t size_;
  std::function<int64_t(int64_t)> row_of_;
  uint64_t identity_;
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
  uint64_t value = position;
  do {
    uint64_t low = value & ((uint64_t{1} << low_bits_) - 1);
    uint64_t high = value >> low_bits_;
    for (uint64_t round = 0; round < 6; round += 2) {
      high ^= Scramble(key_ + round * kOddStep + low, high_bits_);
      low ^= Scramble(key_ + (round + 1) * kOddStep + high, low_bits_);
    }
    value = high << low_bits_ | low;
  } while (value >= size_);
  return static_cast<int64_t>(value);
}

EpochOrder::EpochOrder(int64_t size, RandomKey key)
    : size_(size),
      key_(key),
      window_rows_((size - 1) / ((size - 1) / kWindowRows + 1) + 1),
      blocks_(std::max<int64_t>(size / kBlockRows, 1), key.Fork("blocks")),
      rotation_(static_cast<int64_t>(key.Fork("rotation").bits() % size)) {}

void EpochOrder::Apply(std::span<int64_t> positions) const {
  for (size_t i = 0; i < positions.size();) {
    const int64_t window = WindowOf(positions[i]);
    const int64_t begin = window * window_rows_;
    const Permutation order(std::min(window_rows_, size_ - begin),
                            window == 0 ? key_ : key_.Fork(window));
    for (; i < positions.size() && WindowOf(positions[i]) == window; ++i)
      positions[i] = RowAt(begin + order[positions[i] - begin]);
  }
}

int64_t EpochOrder::RowAt(int64_t place) const {
  if (size_ <= kWindowRows) return place;
  const int64_t block = place / kBlockRows;
  // The rows that fill no block stay last.
  const int64_t moved = block < size_ / kBlockRows ? blocks_[block] : block;
  const int64_t row = moved * kBlockRows + place % kBlockRows + rotation_;
  return row < size_ ? row : row - size_;
}

void EpochOrder::ForEachRunAhead(Range positions, bool is_first,
                                 const std::function<void(Range)>& visit) const {
  const int64_t end = std::min(positions.end + window_rows_, size_);
  int64_t place = is_first
                      ? WindowOf(positions.begin) * window_rows_ / kBlockRows * kBlockRows
                      : (positions.begin + window_rows_ + kBlockRows - 1) / kBlockRows * kBlockRows;
  for (; place < end; place += kBlockRows) {
    const int64_t row = RowAt(place);
    const int64_t past = row + std::min(kBlockRows, size_ - place);
    visit({row, std::min(past, size_)});
    if (past > size_) visit({0, past - size_});
  }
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

std::vector<std::vector<int64_t>> PartsOfSimilarLength(const std::vector<int64_t>& lengths,
                                                       int64_t parts) {
  std::vector<int64_t> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t place) { return lengths[place]; });
  // An empty sequence costs something too.
  const int64_t total = std::reduce(lengths.begin(), lengths.end()) + std::ssize(lengths);
  std::vector<std::vector<int64_t>> places(parts);
  for (int64_t before = 0; const int64_t place : order) {
    const int64_t cost = lengths[place] + 1;
    places[(before + cost / 2) * parts / total].push_back(place);
    before += cost;
  }
  for (std::vector<int64_t>& part : places) std::ranges::sort(part);
  return places;
}

Tensor NumbersIn(Range range) {
  const Tensor numbers = Tensor::Empty({range.size()}, {DType::kInt64});
  std::iota(numbers.data<int64_t>(), numbers.data<int64_t>() + range.size(), range.begin);
  return numbers;
}

std::shared_ptr<const Dataset> PartOf(std::shared_ptr<const Dataset> data, Range range) {
  return std::make_shared<Subset>(
      std::move(data), range.size(), [range](int64_t row) { return range.begin + row; },
      range.begin);
}

std::shared_ptr<const Dataset> RowsOf(std::shared_ptr<const Dataset> data,
                                      std::vector<int64_t> rows) {
  const int64_t count = std::ssize(rows);
  return std::make_shared<Subset>(
      std::move(data), count, [rows = std::move(rows)](int64_t row) { return rows[row]; }, count);
}

DataSplit HoldOut(const std::shared_ptr<const Dataset>& data, double fraction, RandomKey key) {
  if (fraction == 0) return {.train = data};
  const int64_t size = data->size();
  const int64_t held_out = std::llround(fraction * static_cast<double>(size));
  if (held_out <= 0 || held_out >= size) {
    throw BadInput("a valid_fraction of ", fraction, " leaves none of the ", size, " rows for ",
                   held_out <= 0 ? "validation" : "training");
  }
  const auto held_row = [=](int64_t stretch) {
    const int64_t begin = MultiplyAndDivide(stretch, size, held_out);
    const uint64_t length = MultiplyAndDivide(stretch + 1, size, held_out) - begin;
    return begin + static_cast<int64_t>(Scramble(key.bits() + stretch * kOddStep, 63) % length);
  };
  const auto kept_row = [=](int64_t row) {
    const auto stretch =
        static_cast<int64_t>((static_cast<__int128_t>(row + 1) * held_out - 1) / (size - held_out));
    return row + stretch + (row + stretch >= held_row(stretch) ? 1 : 0);
  };
  return {std::make_shared<Subset>(data, size - held_out, kept_row, key.bits()),
          std::make_shared<Subset>(data, held_out, held_row, ~key.bits())};
}

DataSplit HoldOutRows(const std::shared_ptr<const Dataset>& data, std::vector<int64_t> rows) {
  const int64_t count = std::ssize(rows);
  if (count == 0 || count == data->size())
    throw BadInput("no row is left for ", count == 0 ? "validation" : "training");
  const auto held = std::make_shared<const std::vector<int64_t>>(std::move(rows));
  const auto kept_row = [held](int64_t row) {
    const auto places = std::views::iota(int64_t{0}, std::ssize(*held));
    const auto is_before = [&](int64_t place) { return (*held)[place] - place <= row; };
    return row + *std::ranges::partition_point(places, is_before);
  };
  return {
      std::make_shared<Subset>(data, data->size() - count, kept_row, count),
      std::make_shared<Subset>(data, count, [held](int64_t row) { return (*held)[row]; }, ~count)};
}

}  // namespace lockstep
