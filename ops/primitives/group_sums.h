// Segmented sums for kernel files, where one group (segment) may hold most of a batch. The sorted
// members are cut into chunks at fixed places, and the chunks that lie within one group are summed
// in parallel first. So no thread has a long loop, and the order is the same on every device.

#ifndef LOCKSTEP_OPS_PRIMITIVES_GROUP_SUMS_H_
#define LOCKSTEP_OPS_PRIMITIVES_GROUP_SUMS_H_

#include "ops/primitives/groups.h"
#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

// A group's running sum: one tile of a row, and two scalars that belong to the whole row.
template <typename T, typename V>
struct GroupSum {
  V row;
  T first = 0;
  T second = 0;
};

// Sums the members of each group. `terms.Add(sum, member, tile)` adds one member to a GroupSum, and
// `terms.Store(sum, group, tile)` writes a group's result.
template <typename T, typename Terms>
void SumByGroup(Queue queue, const kernels::Groups<T>& groups, int64_t width, const Terms& terms) {
  using kernels::kGroupChunk;
  const int64_t pitch = width + kernels::kGroupExtras;
  const auto sum_chunk = [=] LOCKSTEP_DEVICE(int64_t chunk, auto tile) {
    const int64_t begin = chunk * kGroupChunk;
    const int64_t count = groups.count.get();
    const int64_t group = SegmentOf(groups.starts, count, begin);
    if (group == count || groups.starts[group + 1] < begin + kGroupChunk) return;
    GroupSum<T, decltype(tile.Splat(0))> sum{tile.Splat(0)};
    for (int64_t i = begin; i < begin + kGroupChunk; ++i) terms.Add(sum, i, tile);
    T* const stored = groups.chunk_sums + chunk * pitch;
    tile.Store(stored, sum.row);
    if (tile.column > 0) return;
    stored[width] = sum.first;
    stored[width + 1] = sum.second;
  };
  ForEachWideTile<T>(queue, groups.chunks, width, sum_chunk, kGroupChunk);

  const auto sum_group = [=] LOCKSTEP_DEVICE(int64_t group, auto tile) {
    GroupSum<T, decltype(tile.Splat(0))> sum{tile.Splat(0)};
    int64_t i = groups.starts[group];
    const int64_t end = groups.starts[group + 1];
    if (end - i >= kGroupChunk && groups.chunks > 0) {
      for (; i % kGroupChunk != 0; ++i) terms.Add(sum, i, tile);
      for (; i + kGroupChunk <= end; i += kGroupChunk) {
        const T* const stored = groups.chunk_sums + i / kGroupChunk * pitch;
        sum.row += tile.Load(stored);
        sum.first += stored[width];
        sum.second += stored[width + 1];
      }
    }
    for (; i < end; ++i) terms.Add(sum, i, tile);
    terms.Store(sum, group, tile);
  };
  ForEachWideTile<T>(queue, groups.count, width, sum_group, /*cost=*/4);
}

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_PRIMITIVES_GROUP_SUMS_H_
