#include "ops/sparse/column_groups.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "ops/base/range.h"
#include "ops/primitives/cpu/threads.h"
#include "ops/primitives/primitives.h"
#include "ops/sparse/sparse_kernels.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/row_merge.h"

namespace lockstep {
namespace {

// A sort key holds an entry's column, then its row, and then its position.
struct EntryKey {
  explicit EntryKey(const Tensor& x)
      : row_shift(std::bit_width<uint64_t>(x.state().values.elements())),
        column_shift(row_shift + std::bit_width<uint64_t>(x.size(0))),
        fits(column_shift + std::bit_width<uint64_t>(x.size(1)) < 64) {}

  int row_shift;
  int column_shift;
  bool fits;
};

// Groups a CSR matrix's entries on a CPU. Each thread picks out and sorts the entries of one range
// of columns, so no thread reads what another has written. The passes over the gradient's rows that
// follow divide them in about the same way.
template <typename Index>
class CpuGrouping {
 public:
  explicit CpuGrouping(const Tensor& x)
      : key_(x),
        offsets_(x.state().csr->offsets.data<int64_t>()),
        columns_(x.state().csr->columns.data<Index>(), offsets_[x.size(0)]) {
    const int64_t capacity = x.state().values.elements();
    const auto numbers = [](const Shape& shape) { return Tensor::Empty(shape, {DType::kInt64}); };
    result_ = {
        {std::make_shared<internal::RowSet>(numbers({std::min(capacity, x.size(1))}), numbers({})),
         numbers({capacity + 1}), numbers({capacity})},
        numbers({capacity})};
    CutColumns(x.size(1));
  }

  internal::ColumnGroups Run() {
    ForEachBlock([&](Block& block) { Sort(block); });
    for (size_t i = 1; i < blocks_.size(); ++i)
      blocks_[i].groups = {blocks_[i - 1].groups.end,
                           blocks_[i - 1].groups.end + blocks_[i].groups.end};
    *result_.groups.starts.data<int64_t>() = 0;
    ForEachBlock([&](Block& block) { Unpack(block); });
    *result_.groups.rows->count.data<int64_t>() = blocks_.back().groups.end;
    return result_;
  }

 private:
  struct Block {
    Range columns;
    // Its places among the sorted entries, and among the groups.
    Range entries{};
    Range groups{};
  };

  // Every thread scans all entries, so more than a few would gain nothing.
  void CutColumns(int64_t limit) {
    constexpr int kMostBlocks = 8;
    const int count = std::min(cpu::ThreadsFor(std::ssize(columns_)), kMostBlocks);
    std::vector<int64_t> sample(count > 1 ? 128 * count : 0);
    // Steps of the golden ratio do not fall in with the rows' fields, as even ones could.
    for (size_t i = 0; i < sample.size(); ++i)
      sample[i] = std::max<int64_t>(columns_[i * 2654435761 % columns_.size()], 0);
    std::ranges::sort(sample);
    for (int block = 0; block < count; ++block) {
      blocks_.push_back({{block == 0 ? 0 : blocks_.back().columns.end,
                          block + 1 == count ? limit : sample[size_t{128} * (block + 1)]}});
    }
  }

  template <typename Visit>
  void ForEachBlock(const Visit& visit) {
    const int count = static_cast<int>(blocks_.size());
    cpu::ForEachShare(count, count, [&](int64_t first, int64_t last) {
      for (int64_t block = first; block < last; ++block) visit(blocks_[block]);
    });
  }

  // How many entries have a column from 0 up to, but not including, `column`.
  int64_t CountBelow(int64_t column) const {
    if (column == 0) return 0;
    using Unsigned = std::make_unsigned_t<Index>;
    const auto last =
        static_cast<Unsigned>(std::min<int64_t>(column - 1, std::numeric_limits<Index>::max()));
    const std::span<const Index> columns = columns_;
    int64_t count = 0;
#pragma omp simd reduction(+ : count)
    for (size_t i = 0; i < columns.size(); ++i)
      count += static_cast<Unsigned>(columns[i]) <= last ? 1 : 0;
    return count;
  }

  // Leaves the block's sorted keys in `member_rows`, with columns counted from its first.
  void Sort(Block& block) const {
    block.entries = {CountBelow(block.columns.begin), CountBelow(block.columns.end)};
    int64_t* const keys = result_.groups.members.data<int64_t>() + block.entries.begin;
    int64_t* const sorted = result_.member_rows.data<int64_t>() + block.entries.begin;
    // Copies, which no store to the keys can change.
    const auto [key, range, count, columns] =
        std::tuple(key_, block.columns, block.entries.size(), columns_.data());
    // No loop here branches on a column, since it would be mispredicted about every other entry.
    for (int64_t row = 0, to = 0; to < count; ++row) {
      for (int64_t i = offsets_[row], end = offsets_[row + 1]; i < end && to < count; ++i) {
        const auto column = static_cast<uint64_t>(columns[i] - range.begin);
        keys[to] = static_cast<int64_t>(column << key.column_shift) | row << key.row_shift | i;
        to += column < static_cast<uint64_t>(range.size()) ? 1 : 0;
      }
    }
    const int bits = std::bit_width<uint64_t>(std::max<int64_t>(range.size() - 1, 0));
    cpu::Run(kernels::SortKeys{keys, sorted, count, key.column_shift, key.column_shift + bits});
    // The last block's number of groups is needed only after Unpack, which counts them too.
    for (int64_t i = 0; &block != &blocks_.back() && i < count; ++i)
      block.groups.end += i == 0 || (sorted[i] ^ sorted[i - 1]) >> key.column_shift != 0 ? 1 : 0;
  }

  void Unpack(Block& block) const {
    const auto [key, first_column, entries] = std::tuple(key_, block.columns.begin, block.entries);
    int64_t* const sorted = result_.member_rows.data<int64_t>();
    int64_t* const members = result_.groups.members.data<int64_t>();
    int64_t* const ends = result_.groups.starts.data<int64_t>() + 1;
    int64_t* const ids = result_.groups.rows->ids.data<int64_t>();
    int64_t group = block.groups.begin - 1;
    for (int64_t i = entries.begin, previous = -1; i < entries.end; ++i) {
      const int64_t packed = sorted[i];
      const int64_t column = packed >> key.column_shift;
      group += column != std::exchange(previous, column) ? 1 : 0;
      members[i] = packed & ((int64_t{1} << key.row_shift) - 1);
      sorted[i] = (packed & ((int64_t{1} << key.column_shift) - 1)) >> key.row_shift;
      ends[group] = i + 1;
      ids[group] = first_column + column;
    }
    block.groups.end = group + 1;
  }

  const EntryKey key_;
  const int64_t* const offsets_;
  const std::span<const Index> columns_;
  std::vector<Block> blocks_;
  internal::ColumnGroups result_;
};

}  // namespace

const internal::ColumnGroups& GroupedByColumn(const Tensor& x) {
  const internal::CsrPattern& pattern = *x.state().csr;
  if (pattern.by_column.has_value()) return *pattern.by_column;
  if (x.device() == Device::kCpu && EntryKey(x).fits) {
    return pattern.by_column.emplace(pattern.columns.dtype() == DType::kInt32
                                         ? CpuGrouping<int32_t>(x).Run()
                                         : CpuGrouping<int64_t>(x).Run());
  }

  const int64_t* offsets = pattern.offsets.data<int64_t>();
  const Count entries(pattern.columns.elements(), offsets + x.size(0));
  const internal::IdGroups groups = GroupIds(pattern.columns, entries, x.size(1));
  const Tensor member_rows = Tensor::Empty({entries.capacity}, pattern.offsets.options());
  Launch(x.device(), kernels::FindMemberRows{offsets, x.size(0), groups.members.data<int64_t>(),
                                             entries, member_rows.data<int64_t>()});
  return pattern.by_column.emplace(groups, member_rows);
}

}  // namespace lockstep
