#ifndef LOCKSTEP_COMM_SHARDED_ROUTING_KERNELS_H_
#define LOCKSTEP_COMM_SHARDED_ROUTING_KERNELS_H_

#include <cstdint>

#include "ops/device/fault.h"
#include "ops/primitives/arguments.h"
#include "ops/primitives/shard_map.h"

namespace lockstep::kernels {

// keys[i] = the owner of ids[i] x the local rows + its local row. It is -1 past the count, and for
// an id outside the table, which also raises `fault`.
struct KeysOfIds {
  Indices ids;
  Count count;
  // An id from 0 to `limit` - 1 stands for the row `first_row` + id.
  int64_t first_row;
  int64_t limit;
  ShardMap map;
  int64_t* keys;
  FaultReport fault;
};

// From the groups of equal keys: each id's group, each group's local row, and in `cuts`
// [ranks + 1] the first group of each owner.
struct DescribeGroups {
  const int64_t* keys;
  Count groups;
  const int64_t* starts;
  const int64_t* members;
  int64_t member_capacity;
  ShardMap map;
  int64_t* slots;
  int64_t* local_rows;
  int64_t* cuts;
};

// Puts the rows of a row-sparse gradient at their slots in `placed`, and sets touched[slot] =
// local_rows[slot].
template <typename T>
struct PlaceGradientRows {
  const int64_t* slots;
  Count count;
  const T* values;
  int64_t width;
  const int64_t* local_rows;
  T* placed;
  int64_t* touched;
};

// Finds each entry's owner and local row, and counts into lengths[owner, bag] how many of a bag's
// entries each rank owns.
struct CountByOwner {
  const int64_t* offsets;
  Indices columns;
  int64_t bags;
  int64_t capacity;
  ShardMap map;
  int32_t* owners;
  int32_t* local_rows;
  int64_t* lengths;
};

// Sorts the entries by owner and then by bag. `starts` is the scan of CountByOwner's lengths.
// `cuts` [ranks + 1] gets the first entry of each owner.
template <typename T>
struct SplitByOwner {
  CountByOwner counted;
  const T* values;
  const int64_t* starts;
  int64_t* cuts;
  int32_t* split_rows;
  T* split_values;
};

// Adds up the owners' partial sums [ranks, bags, width] in rank order. With `part_scores`
// [ranks, bags], it also completes a factorization machine's scores with the pairs of entries that
// have different owners. `pairs` is then scratch, like `sums`.
template <typename T>
struct AddPartialSums {
  const T* parts;
  const T* part_scores;
  int64_t ranks;
  int64_t bags;
  int64_t width;
  T* sums;
  T* pairs;
  T* scores;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

void Run(Queue queue, const kernels::KeysOfIds& k) {
  const int64_t local_rows = k.map.local_rows();
  const auto key_of = [=] LOCKSTEP_DEVICE(int64_t i) {
    k.keys[i] = -1;
    if (i >= k.count.get() || !InRange(k.ids[i], k.limit, k.fault)) return;
    const ShardMap::Place place = k.map.PlaceOf(k.first_row + k.ids[i]);
    k.keys[i] = place.owner * local_rows + place.local_row;
  };
  ParallelFor(queue, k.count.capacity, key_of, /*cost=*/4);
}

void Run(Queue queue, const kernels::DescribeGroups& k) {
  const int64_t local_rows = k.map.local_rows();
  const auto cut = [=] LOCKSTEP_DEVICE(int64_t owner) {
    const int64_t count = k.groups.get();
    const int64_t key = owner * local_rows;
    k.cuts[owner] = count == 0 || k.keys[0] >= key ? 0 : SegmentOf(k.keys, count - 1, key - 1) + 1;
  };
  const auto describe_group = [=] LOCKSTEP_DEVICE(int64_t group) {
    k.local_rows[group] = k.keys[group] % local_rows;
    const int64_t end = k.starts[kIsGpu ? group : group + 1];
    for (int64_t i = k.starts[group]; i < end; ++i) k.slots[k.members[i]] = group;
  };
  // One hot id may be most of a batch, which is too much for one thread of a GPU.
  const auto describe_member = [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t count = k.groups.get();
    k.slots[k.members[i]] = i < k.starts[count] ? SegmentOf(k.starts, count, i) : 0;
  };
  ParallelForAll(queue, Loop{k.map.ranks + 1, cut}, Loop{k.groups, describe_group},
                 Loop{kIsGpu ? k.member_capacity : 0, describe_member});
}

template <typename T>
void Run(Queue queue, const kernels::PlaceGradientRows<T>& k) {
  ForEachWideTile<T>(queue, k.count, k.width, [=] LOCKSTEP_DEVICE(int64_t i, auto tile) {
    const int64_t slot = k.slots[i];
    tile.Store(k.placed + slot * k.width, tile.Load(k.values + i * k.width));
    if (tile.column == 0) k.touched[slot] = k.local_rows[slot];
  });
}

// Pooling suits few ranks, for which a pass over a bag for each owner, with no branch and no
// counter in memory, beats one pass for all.
void Run(Queue queue, const kernels::CountByOwner& k) {
  const auto count_bag = [=] LOCKSTEP_DEVICE(int64_t bag) {
    const int64_t begin = k.offsets[bag];
    const int64_t end = k.offsets[bag + 1];
    for (int64_t i = begin; i < end; ++i) {
      const ShardMap::Place place = k.map.PlaceOf(k.columns[i]);
      k.owners[i] = static_cast<int32_t>(place.owner);
      k.local_rows[i] = static_cast<int32_t>(place.local_row);
    }
    for (int32_t owner = 0; owner < k.map.ranks; ++owner) {
      int32_t length = 0;
      for (int64_t i = begin; i < end; ++i) length += k.owners[i] == owner ? 1 : 0;
      k.lengths[owner * k.bags + bag] = length;
    }
  };
  ParallelFor(queue, k.bags, count_bag, /*cost=*/4 * k.capacity / (k.bags + 1) + k.map.ranks);
}

template <typename T>
void Run(Queue queue, const kernels::SplitByOwner<T>& k) {
  const kernels::CountByOwner counted = k.counted;
  const auto split_bag = [=] LOCKSTEP_DEVICE(int64_t bag) {
    for (int32_t owner = 0; owner < counted.map.ranks; ++owner) {
      const int64_t* const start = k.starts + owner * counted.bags + bag;
      const int64_t end = start[1];
      for (int64_t i = counted.offsets[bag], to = start[0]; to < end; ++i) {
        const int64_t is_owned = counted.owners[i] == owner ? 1 : 0;
        k.split_rows[to] = counted.local_rows[i];
        k.split_values[to] = k.values[i];
        to += is_owned;
      }
    }
  };
  ParallelFor(queue, counted.bags, split_bag,
              /*cost=*/counted.map.ranks * (counted.capacity / (counted.bags + 1) + 1));
  ParallelFor(queue, counted.map.ranks + 1, [=] LOCKSTEP_DEVICE(int64_t owner) {
    k.cuts[owner] = k.starts[owner * counted.bags];
  });
}

template <typename T>
void Run(Queue queue, const kernels::AddPartialSums<T>& k) {
  const auto add_parts = [=] LOCKSTEP_DEVICE(int64_t bag, auto tile) {
    auto sum = tile.Splat(0);
    auto pairs = tile.Splat(0);
    for (int64_t owner = 0; owner < k.ranks; ++owner) {
      const auto part = tile.Load(k.parts + (owner * k.bags + bag) * k.width);
      pairs += part * sum;
      sum += part;
    }
    tile.Store(k.sums + bag * k.width, sum);
    if (k.scores != nullptr) tile.Store(k.pairs + bag * k.width, pairs);
  };
  ForEachWideTile<T>(queue, k.bags, k.width, add_parts, k.ranks);
  if (k.scores == nullptr) return;
  ForEachRow<T>(queue, k.bags, k.width, [=] LOCKSTEP_DEVICE(int64_t bag, auto team) {
    T score = team.Reduce(k.width, 0, math::Plus(),
                          [&](auto tile) { return tile.Load(k.pairs + bag * k.width); });
    if (!team.is_leader()) return;
    for (int64_t owner = 0; owner < k.ranks; ++owner) score += k.part_scores[owner * k.bags + bag];
    k.scores[bag] = score;
  });
}

LOCKSTEP_EXPORT(kernels::KeysOfIds);
LOCKSTEP_EXPORT(kernels::DescribeGroups);
LOCKSTEP_EXPORT_FLOATING(kernels::PlaceGradientRows);
LOCKSTEP_EXPORT(kernels::CountByOwner);
LOCKSTEP_EXPORT_FLOATING(kernels::SplitByOwner);
LOCKSTEP_EXPORT_FLOATING(kernels::AddPartialSums);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET

#endif  // LOCKSTEP_COMM_SHARDED_ROUTING_KERNELS_H_
