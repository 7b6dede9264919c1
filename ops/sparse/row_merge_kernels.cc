#include "ops/sparse/row_merge_kernels.h"

#include "ops/primitives/kernel.h"
#include "ops/sparse/group_sums.h"

namespace lockstep::LOCKSTEP_TARGET {

void Run(Queue queue, const kernels::PackKeys& k) {
  ParallelFor(queue, k.count.capacity, [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t at = k.order != nullptr ? k.order[i] : i;
    const int64_t id = at < k.count.get() ? k.ids[at] : -1;
    const int64_t digits = (id >= 0 && id < k.limit ? id : k.limit) >> k.first_id_bit;
    k.keys[i] = ((digits & (INT64_MAX >> k.position_bits)) << k.position_bits) +
                (k.position_bits > 0 ? i : 0);
  });
}

void Run(Queue queue, const kernels::FollowKeys& k) {
  ParallelFor(queue, k.count, [=] LOCKSTEP_DEVICE(int64_t i) {
    k.new_order[i] = k.order[k.keys[i] & ((int64_t{1} << k.position_bits) - 1)];
  });
}

void Run(Queue queue, const kernels::UnpackGroups& k) {
  ParallelFor(queue, 1, [=] LOCKSTEP_DEVICE(int64_t /*i*/) {
    const int64_t runs = *k.group_count;
    k.starts[runs] = k.key_count;
    if (runs > 0 && k.keys[k.key_count - 1] >> k.position_bits == k.limit)
      *k.group_count = runs - 1;
  });
  ParallelFor(queue, Count(k.capacity, k.group_count), [=] LOCKSTEP_DEVICE(int64_t group) {
    k.ids[group] = k.keys[k.starts[group]] >> k.position_bits;
  });
  ParallelFor(queue, k.key_count, [=] LOCKSTEP_DEVICE(int64_t i) {
    k.members[i] = k.keys[i] & ((int64_t{1} << k.position_bits) - 1);
  });
}

void Run(Queue queue, const kernels::PadIds& k) {
  ParallelFor(queue, k.count.capacity,
              [=] LOCKSTEP_DEVICE(int64_t i) { k.out[i] = i < k.count.get() ? k.ids[i] : -1; });
}

template <typename T>
struct RowTerms {
  kernels::SumGroups<T> k;

  template <typename Sum, typename Tile>
  LOCKSTEP_DEVICE void Add(Sum& sum, int64_t member, Tile tile) const {
    const int64_t row = k.members[member];
    const bool is_patched = static_cast<uint64_t>(row - k.patch_begin) <
                            static_cast<uint64_t>(k.patch_end - k.patch_begin);
    sum.row += tile.Load((is_patched ? k.patch : k.in) +
                         (row - (is_patched ? k.patch_begin : 0)) * k.width);
  }
  template <typename Sum, typename Tile>
  LOCKSTEP_DEVICE void Store(const Sum& sum, int64_t group, Tile tile) const {
    tile.Store(k.out + group * k.width, sum.row);
  }
};

template <typename T>
void Run(Queue queue, const kernels::SumGroups<T>& k) {
  SumByGroup(queue, k.groups, k.width, RowTerms<T>{k});
}

template <typename T>
void Run(Queue queue, const kernels::AddRows<T>& k) {
  ForEachTile<T>(queue, k.count, k.width, [=] LOCKSTEP_DEVICE(int64_t i, auto tile) {
    T* row = k.dense + k.ids[i] * k.width;
    tile.Store(row, tile.Load(row) + tile.Load(k.rows + i * k.width));
  });
}

LOCKSTEP_EXPORT(kernels::PackKeys);
LOCKSTEP_EXPORT(kernels::FollowKeys);
LOCKSTEP_EXPORT(kernels::UnpackGroups);
LOCKSTEP_EXPORT(kernels::PadIds);
LOCKSTEP_EXPORT_FLOATING(kernels::SumGroups);
LOCKSTEP_EXPORT_FLOATING(kernels::AddRows);

}  // namespace lockstep::LOCKSTEP_TARGET
