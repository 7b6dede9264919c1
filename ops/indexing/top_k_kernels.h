// TopK cuts each row into spans and selects the best k of each. It then merges neighbouring spans
// until one is left. So even a single long row keeps many threads busy.

#ifndef LOCKSTEP_OPS_INDEXING_TOP_K_KERNELS_H_
#define LOCKSTEP_OPS_INDEXING_TOP_K_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

// The best `k` positions of each span of each row of a matrix, best first: [rows, spans, room].
struct BestOfSpans {
  int64_t length;  // Of a row.
  int64_t span;
  int64_t k;
  int64_t* positions;

  LOCKSTEP_INLINE int64_t spans() const { return DivideRoundingUp(length, span); }
  LOCKSTEP_INLINE int64_t room() const { return k < span ? k : span; }
  // How many positions span `number` of a row has. The last may be short, and any after it are
  // empty.
  LOCKSTEP_INLINE int64_t count(int64_t number) const {
    const int64_t left = length - number * span;
    return left <= 0 ? 0 : (left < room() ? left : room());
  }
  LOCKSTEP_INLINE int64_t* list(int64_t row, int64_t number) const {
    return positions + (row * spans() + number) * room();
  }
};

// Fills `to` from the matrix x. If `from` has positions, it merges pairs of their spans instead.
template <typename T>
struct FindBestOfSpans {
  const T* x;
  int64_t rows;
  bool largest;
  BestOfSpans from;
  BestOfSpans to;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

// The order of one row's positions in the result. No two tie.
template <typename T>
struct RowOrder {
  const T* row;
  bool largest;

  LOCKSTEP_DEVICE bool IsBetter(int64_t first, int64_t second) const {
    const T high = row[largest ? first : second];
    const T low = row[largest ? second : first];
    if (high < low) return false;
    if (high > low) return true;
    const bool high_is_nan = high != high;  // NOLINT(misc-redundant-expression)
    const bool low_is_nan = low != low;     // NOLINT(misc-redundant-expression)
    return high_is_nan != low_is_nan ? high_is_nan : first < second;
  }

  // Puts `position` into the place `hole` of a heap that has its worst position on top.
  LOCKSTEP_DEVICE void SiftDown(int64_t* heap, int64_t size, int64_t hole, int64_t position) const {
    for (int64_t child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
      if (child + 1 < size && IsBetter(heap[child], heap[child + 1])) ++child;
      if (IsBetter(heap[child], position)) break;
      heap[hole] = heap[child];
      hole = child;
    }
    heap[hole] = position;
  }

  // How many of `size` positions, which are sorted best first, are better than `position`.
  LOCKSTEP_DEVICE int64_t CountBetter(const int64_t* sorted, int64_t size, int64_t position) const {
    int64_t better = 0;
    while (size > 0) {
      const int64_t half = size / 2;
      if (IsBetter(sorted[better + half], position)) better += size - half;
      size = half;
    }
    return better;
  }
};

// One thread passes each span through a heap, and then sorts the heap.
template <typename T>
void SelectFromSpans(Queue queue, const kernels::FindBestOfSpans<T>& k) {
  const auto select = [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t row = i / k.to.spans();
    const int64_t number = i % k.to.spans();
    const RowOrder<T> order{k.x + row * k.to.length, k.largest};
    int64_t* const heap = k.to.list(row, number);
    const int64_t size = k.to.count(number);
    const int64_t begin = number * k.to.span;
    const int64_t end = begin + k.to.span < k.to.length ? begin + k.to.span : k.to.length;
    for (int64_t at = size - 1; at >= 0; --at) order.SiftDown(heap, size, at, begin + at);
    for (int64_t position = begin + size; position < end; ++position) {
      if (order.IsBetter(position, heap[0])) order.SiftDown(heap, size, 0, position);
    }
    for (int64_t last = size - 1; last > 0; --last) {
      const int64_t worst = heap[0];
      order.SiftDown(heap, last, 0, heap[last]);
      heap[last] = worst;
    }
  };
  ParallelFor(queue, k.rows * k.to.spans(), select, 4 * k.to.span);
}

// One thread moves each position to its place: its place in its own span, plus the number of better
// positions in the other span of the pair.
template <typename T>
void MergeSpans(Queue queue, const kernels::FindBestOfSpans<T>& k) {
  const auto merge = [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t own_place = i % k.from.room();
    const int64_t number = i / k.from.room() % k.from.spans();
    const int64_t row = i / k.from.room() / k.from.spans();
    if (own_place >= k.from.count(number)) return;
    const RowOrder<T> order{k.x + row * k.to.length, k.largest};
    const int64_t position = k.from.positions[i];
    const int64_t other = number ^ 1;
    const int64_t place =
        own_place + order.CountBetter(k.from.list(row, other), k.from.count(other), position);
    if (place < k.to.room()) k.to.list(row, number / 2)[place] = position;
  };
  ParallelFor(queue, k.rows * k.from.spans() * k.from.room(), merge, /*cost=*/32);
}

template <typename T>
void Run(Queue queue, const kernels::FindBestOfSpans<T>& k) {
  if (k.from.positions == nullptr) return SelectFromSpans(queue, k);
  MergeSpans(queue, k);
}

LOCKSTEP_EXPORT_FLOATING(kernels::FindBestOfSpans);
LOCKSTEP_EXPORT(kernels::FindBestOfSpans<int32_t>);
LOCKSTEP_EXPORT(kernels::FindBestOfSpans<int64_t>);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_INDEXING_TOP_K_KERNELS_H_
