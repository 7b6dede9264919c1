#ifndef LOCKSTEP_OPS_TENSOR_ROW_MERGE_KERNELS_H_
#define LOCKSTEP_OPS_TENSOR_ROW_MERGE_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"
#include "ops/primitives/groups.h"

namespace lockstep::kernels {

// Makes sort keys: keys[i] = (ids[i] << position_bits) + i. Ids past the count, or outside [0,
// limit), become `limit`, which sorts last. An id too wide for a key contributes as many of its
// bits, from `first_id_bit` up, as fit.
struct PackKeys {
  Indices ids;
  Count count;
  int64_t limit;
  int position_bits;
  int64_t* keys;
  int first_id_bit = 0;
  // If not null, key i is made from ids[order[i]].
  const int64_t* order = nullptr;
};

// Permutes `order` as the keys were sorted: new_order[i] = order[the position bits of keys[i]].
struct FollowKeys {
  const int64_t* keys;
  int64_t count;
  int position_bits;
  const int64_t* order;
  int64_t* new_order;
};

// Turns sorted keys and their runs into the arrays of IdGroups. It drops the run whose id is
// `limit`, which stands for invalid ids.
struct UnpackGroups {
  const int64_t* keys;
  int64_t key_count;
  int64_t limit;
  int position_bits;
  int64_t* starts;
  const int64_t* runs;
  int64_t* group_count;
  int64_t* ids;
  int64_t* members;
};

// Copies the first `count` ids to `out`, and fills the rest of the capacity with -1.
struct PadIds {
  const int64_t* ids;
  Count count;
  int64_t* out;
};

// out[g] = the sum of the rows of `in` that are members of group g.
template <typename T>
struct SumGroups {
  Groups<T> groups;
  const int64_t* members;
  int64_t member_count;
  const T* in;
  int64_t width;
  T* out;
  // Rows [patch_begin, patch_end) are read from `patch` instead of `in`.
  const T* patch = nullptr;
  int64_t patch_begin = 0;
  int64_t patch_end = 0;
};

// dense[ids[i]] += rows[i], for distinct ids.
template <typename T>
struct AddRows {
  const int64_t* ids;
  Count count;
  const T* rows;
  int64_t width;
  T* dense;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/group_sums.h"
#include "ops/primitives/kernel.h"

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
  const auto count_groups = [=] LOCKSTEP_DEVICE(int64_t /*i*/) {
    const int64_t runs = *k.runs;
    k.starts[runs] = k.key_count;
    const bool drops_last = runs > 0 && k.keys[k.key_count - 1] >> k.position_bits == k.limit;
    *k.group_count = drops_last ? runs - 1 : runs;
  };
  const auto name_group = [=] LOCKSTEP_DEVICE(int64_t run) {
    const int64_t id = k.keys[k.starts[run]] >> k.position_bits;
    if (id < k.limit) k.ids[run] = id;
  };
  const auto list_member = [=] LOCKSTEP_DEVICE(int64_t i) {
    k.members[i] = k.keys[i] & ((int64_t{1} << k.position_bits) - 1);
  };
  ParallelForAll(queue, Loop{1, count_groups}, Loop{Count(k.key_count, k.runs), name_group},
                 Loop{k.key_count, list_member});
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

#ifndef __CUDACC__
// Gives SumByGroup's bits for rows of one tile that are added strictly in order. A CPU would
// mispredict the end of most short groups, so this has no branch there: it stores the sum after
// every member.
template <typename T>
void SumShortGroups(Queue queue, const kernels::SumGroups<T>& k) {
  constexpr int64_t kGroupsInABlock = 256;
  constexpr int64_t kMembersAhead = 24;
  const int64_t groups = k.groups.count.get();
  // Indexing keeps the compiler from a branch, which interleaved rows would make unpredictable.
  const auto row_of = [=](int64_t member) {
    const int64_t row = k.members[member];
    const int64_t is_patched = static_cast<uint64_t>(row - k.patch_begin) <
                                       static_cast<uint64_t>(k.patch_end - k.patch_begin)
                                   ? 1
                                   : 0;
    const T* const rows[] = {k.in, k.patch};
    return rows[is_patched] + (row - k.patch_begin * is_patched) * k.width;
  };
  const auto sum_block = [=](int64_t block, auto tile) {
    const int64_t* const starts = k.groups.starts;
    int64_t group = block * kGroupsInABlock;
    const int64_t end = starts[std::min(group + kGroupsInABlock, groups)];
    const T zeros[Pack::kLanes] = {};
    const T* so_far[] = {nullptr, zeros};
    int64_t has_ended = 1;
    for (int64_t member = starts[group]; member < end; ++member) {
      T* const sum = k.out + group * k.width;
      so_far[0] = sum;
      if (k.width > 1 && member + kMembersAhead < k.member_count)
        Prefetch(row_of(member + kMembersAhead));
      tile.Store(sum, tile.Load(so_far[has_ended]) + tile.Load(row_of(member)));
      has_ended = member + 1 == starts[group + 1] ? 1 : 0;
      group += has_ended;
    }
  };
  ForEachTile<T>(queue, (groups + kGroupsInABlock - 1) / kGroupsInABlock, k.width, sum_block,
                 4 * kGroupsInABlock);
}
#endif

template <typename T>
void Run(Queue queue, const kernels::SumGroups<T>& k) {
#ifndef __CUDACC__
  // Wider rows amortise a misprediction, and a partial tile is slow to store.
  const bool is_narrow = k.width == 1 || (sizeof(T) == sizeof(float) && k.width == Pack::kLanes);
  if (k.groups.chunks == 0 && is_narrow) return SumShortGroups(queue, k);
#endif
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

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_TENSOR_ROW_MERGE_KERNELS_H_
