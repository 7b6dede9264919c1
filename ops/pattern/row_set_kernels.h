#ifndef LOCKSTEP_OPS_PATTERN_ROW_SET_KERNELS_H_
#define LOCKSTEP_OPS_PATTERN_ROW_SET_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

// Looks up each id of `wanted` in the ascending `among`. It writes the id's place there, or the id
// itself. An id that is not there gives -1, as does each spare place of `wanted`.
struct FindRows {
  const int64_t* among;
  Count among_count;
  const int64_t* wanted;
  Count wanted_count;
  bool writes_ids;
  int64_t* out;
};

// out[i] = from[rows[i]]. A negative row gives zeros, and so does each i past the count.
template <typename T>
struct PickRows {
  const T* from;
  const int64_t* rows;
  Count count;
  int64_t width;
  T* out;
};

// out[rows[i]] = values[i], for distinct rows.
template <typename T>
struct OverwriteRows {
  const T* values;
  const int64_t* rows;
  Count count;
  int64_t width;
  T* out;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

void Run(Queue queue, const kernels::FindRows& k) {
  const auto find = [=] LOCKSTEP_DEVICE(int64_t i) {
    k.out[i] = -1;
    const int64_t count = k.among_count.get();
    if (i >= k.wanted_count.get() || count == 0) return;
    const int64_t id = k.wanted[i];
    const int64_t place = SegmentOf(k.among, count - 1, id);
    if (k.among[place] == id) k.out[i] = k.writes_ids ? id : place;
  };
  ParallelFor(queue, k.wanted_count.capacity, find, /*cost=*/16);
}

template <typename T>
void Run(Queue queue, const kernels::PickRows<T>& k) {
  ForEachTile<T>(queue, k.count.capacity, k.width, [=] LOCKSTEP_DEVICE(int64_t i, auto tile) {
    const int64_t row = i < k.count.get() ? k.rows[i] : -1;
    tile.Store(k.out + i * k.width, row >= 0 ? tile.Load(k.from + row * k.width) : tile.Splat(0));
  });
}

template <typename T>
void Run(Queue queue, const kernels::OverwriteRows<T>& k) {
  ForEachTile<T>(queue, k.count, k.width, [=] LOCKSTEP_DEVICE(int64_t i, auto tile) {
    tile.Store(k.out + k.rows[i] * k.width, tile.Load(k.values + i * k.width));
  });
}

LOCKSTEP_EXPORT(kernels::FindRows);
LOCKSTEP_EXPORT_FLOATING(kernels::PickRows);
LOCKSTEP_EXPORT_FLOATING(kernels::OverwriteRows);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_PATTERN_ROW_SET_KERNELS_H_
