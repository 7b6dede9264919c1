#include "ops/sparse/column_groups.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "ops/primitives/cpu/threads.h"
#include "ops/sparse/sparse_kernels.h"
#include "ops/tensor/launch_primitive.h"
#include "ops/tensor/row_merge.h"

namespace lockstep {
namespace {

// A sort key holds an entry's column, then its row, and then its position.
struct EntryKey {
  explicit EntryKey(const Tensor& x)
      : limit(x.size(1)),
        row_shift(std::bit_width<uint64_t>(x.state().values.elements())),
        column_shift(row_shift + std::bit_width<uint64_t>(x.size(0))),
        bits(column_shift + std::bit_width<uint64_t>(limit)) {}

  // A negative column becomes `limit`, which sorts last.
  int64_t ColumnOf(int64_t stored) const {
    return static_cast<int64_t>(std::min<uint64_t>(stored, limit));
  }

  int64_t limit;
  int row_shift;
  int column_shift;
  int bits;
};

// The first pass of a radix sort, by the columns' lowest `bits`. It makes the keys as it goes.
template <typename Index>
void PackByLowBits(const Tensor& x, EntryKey key, int bits, int64_t* keys) {
  const int64_t* const offsets = x.state().csr->offsets.data<int64_t>();
  const Index* const columns = x.state().csr->columns.data<Index>();
  const int64_t rows = x.size(0);
  const int64_t mask = (int64_t{1} << bits) - 1;
  const int blocks = cpu::ThreadsFor(offsets[rows]);
  std::vector<int64_t> places(blocks << bits);
  const auto for_each_entry = [&](const auto& visit) {
    cpu::ForEachShare(blocks, blocks, [&](int64_t first, int64_t last) {
      // Copies, which no store to the keys can change.
      const auto [own_key, own_mask, own_columns] = std::tuple(key, mask, columns);
      for (int64_t block = first; block < last; ++block) {
        int64_t* const place = &places[block << bits];
        const int64_t last_row = rows * (block + 1) / blocks;
        for (int64_t row = rows * block / blocks; row < last_row; ++row) {
          for (int64_t i = offsets[row], end = offsets[row + 1]; i < end; ++i) {
            const int64_t column = own_key.ColumnOf(own_columns[i]);
            visit(column << own_key.column_shift | row << own_key.row_shift | i,
                  place[column & own_mask]);
          }
        }
      }
    });
  };
  for_each_entry([](int64_t /*packed*/, int64_t& tally) { ++tally; });
  for (int64_t digit = 0, total = 0; digit <= mask; ++digit) {
    for (int64_t block = 0; block < blocks; ++block)
      total += std::exchange(places[(block << bits) + digit], total);
  }
  for_each_entry([keys](int64_t packed, int64_t& place) {
    cpu::PrefetchToWrite(keys + place + 8);
    keys[place++] = packed;
  });
}

// Turns the sorted keys in `groups.member_rows` into all of `groups`.
void UnpackSorted(const EntryKey& shared_key, int64_t entries,
                  const internal::ColumnGroups& groups) {
  int64_t* const sorted = groups.member_rows.data<int64_t>();
  const auto column_of = [shift = shared_key.column_shift](int64_t key) { return key >> shift; };
  const auto first_at = [&](int64_t column) {
    return std::ranges::lower_bound(sorted, sorted + entries, column, {}, column_of) - sorted;
  };
  // Each thread takes whole groups, and none takes the negative columns.
  const int blocks = cpu::ThreadsFor(entries);
  std::vector<int64_t> cuts(blocks + 1, first_at(shared_key.limit));
  for (int block = 0; block < blocks && cuts.back() > 0; ++block)
    cuts[block] = first_at(column_of(sorted[cuts.back() * block / blocks]));
  std::vector<int64_t> groups_before(blocks + 1);
  cpu::ForEachShare(blocks, blocks, [&](int64_t first, int64_t last) {
    for (int64_t block = first; block < std::min<int64_t>(last, blocks - 1); ++block) {
      int64_t count = cuts[block + 1] > cuts[block] ? 1 : 0;
      for (int64_t i = cuts[block] + 1; i < cuts[block + 1]; ++i)
        count += column_of(sorted[i]) != column_of(sorted[i - 1]) ? 1 : 0;
      groups_before[block + 1] = count;
    }
  });
  std::partial_sum(groups_before.begin(), groups_before.end(), groups_before.begin());

  *groups.groups.starts.data<int64_t>() = 0;
  const auto unpack = [&](int64_t block) {
    const EntryKey key = shared_key;
    int64_t* const members = groups.groups.members.data<int64_t>();
    int64_t* const ends = groups.groups.starts.data<int64_t>() + 1;
    int64_t* const ids = groups.groups.rows->ids.data<int64_t>();
    int64_t group = groups_before[block] - 1;
    // The loop has no branch on the keys, since one would be mispredicted about every other key.
    for (int64_t i = cuts[block], end = cuts[block + 1], previous = -1; i < end; ++i) {
      const int64_t packed = sorted[i];
      const int64_t column = packed >> key.column_shift;
      group += column != std::exchange(previous, column) ? 1 : 0;
      members[i] = packed & ((int64_t{1} << key.row_shift) - 1);
      sorted[i] = (packed & ((int64_t{1} << key.column_shift) - 1)) >> key.row_shift;
      ends[group] = i + 1;
      ids[group] = column;
    }
    if (block + 1 == blocks) *groups.groups.rows->count.data<int64_t>() = group + 1;
  };
  cpu::ForEachShare(blocks, blocks, [&](int64_t first, int64_t last) {
    for (int64_t block = first; block < last; ++block) unpack(block);
  });
}

// On a CPU, GroupIds and FindMemberRows would pass over the entries twice as often as this does.
internal::ColumnGroups GroupOnCpu(const Tensor& x, const EntryKey& key) {
  constexpr int kFirstBits = 10;
  const internal::CsrPattern& pattern = *x.state().csr;
  const int64_t entries = pattern.offsets.data<int64_t>()[x.size(0)];
  const int64_t capacity = pattern.columns.elements();
  const auto numbers = [](const Shape& shape) { return Tensor::Empty(shape, {DType::kInt64}); };
  internal::ColumnGroups groups{
      {std::make_shared<internal::RowSet>(numbers({std::min(capacity, key.limit)}), numbers({})),
       numbers({capacity + 1}), numbers({capacity})},
      numbers({capacity})};

  int64_t* const keys = groups.groups.members.data<int64_t>();
  const int bits = std::min(kFirstBits, key.bits - key.column_shift);
  (pattern.columns.dtype() == DType::kInt32 ? PackByLowBits<int32_t>
                                            : PackByLowBits<int64_t>)(x, key, bits, keys);
  LaunchPrimitive(Device::kCpu, kernels::SortKeys{keys, groups.member_rows.data<int64_t>(), entries,
                                                  key.column_shift + bits, key.bits});
  UnpackSorted(key, entries, groups);
  return groups;
}

}  // namespace

const internal::ColumnGroups& GroupedByColumn(const Tensor& x) {
  const internal::CsrPattern& pattern = *x.state().csr;
  if (pattern.by_column.has_value()) return *pattern.by_column;
  if (const EntryKey key(x); x.device() == Device::kCpu && key.bits < 64)
    return pattern.by_column.emplace(GroupOnCpu(x, key));

  const int64_t* offsets = pattern.offsets.data<int64_t>();
  const Count entries(pattern.columns.elements(), offsets + x.size(0));
  const internal::IdGroups groups = GroupIds(pattern.columns, entries, x.size(1));
  const Tensor member_rows = Tensor::Empty({entries.capacity}, pattern.offsets.options());
  Launch(x.device(), kernels::FindMemberRows{offsets, x.size(0), groups.members.data<int64_t>(),
                                             entries, member_rows.data<int64_t>()});
  return pattern.by_column.emplace(groups, member_rows);
}

}  // namespace lockstep
