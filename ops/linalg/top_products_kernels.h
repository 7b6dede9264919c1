#ifndef LOCKSTEP_OPS_LINALG_TOP_PRODUCTS_KERNELS_H_
#define LOCKSTEP_OPS_LINALG_TOP_PRODUCTS_KERNELS_H_

#include <cmath>
#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

constexpr int64_t kItemsInASpan = 32;

// The best items so far of some queries, [queries, k], each as a heap with its worst on top.
template <typename T>
struct BestItems {
  int64_t queries;
  int64_t k;
  T* values;
  int64_t* indices;
};

// Offers each query a block of items, which must come after all earlier blocks. Most spans of items
// have none that is good enough, which their maximum shows at once.
template <typename T>
struct OfferItems {
  BestItems<T> best;
  const T* products;  // [items, queries]
  int64_t first_item;
  int64_t items;
  T* maxima;  // Scratch, [spans, queries].
  // A CSR pattern with a row for each query. Null if no item is excluded.
  const int64_t* excluded_offsets;
  Indices excluded;
};

// Turns the heaps into lists, best first.
template <typename T>
struct SortBestItems {
  BestItems<T> best;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename T>
struct ItemHeap {
  T* values;
  int64_t* indices;

  LOCKSTEP_DEVICE bool IsWorse(int64_t place, T value, int64_t index) const {
    return values[place] < value || (values[place] == value && indices[place] > index);
  }

  // Drops the top of a heap of `size` items, and adds another item.
  LOCKSTEP_DEVICE void ReplaceTop(int64_t size, T value, int64_t index) const {
    int64_t place = 0;
    for (int64_t child = 1; child < size; child = 2 * place + 1) {
      if (child + 1 < size && IsWorse(child + 1, values[child], indices[child])) ++child;
      if (!IsWorse(child, value, index)) break;
      values[place] = values[child];
      indices[place] = indices[child];
      place = child;
    }
    values[place] = value;
    indices[place] = index;
  }
};

LOCKSTEP_DEVICE inline bool IsStored(const int64_t* offsets, Indices columns, int64_t row,
                                     int64_t column) {
  int64_t low = offsets[row];
  for (int64_t high = offsets[row + 1]; low < high;) {
    const int64_t middle = (low + high) / 2;
    if (columns[middle] < column) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low < offsets[row + 1] && columns[low] == column;
}

template <typename T>
void Run(Queue queue, const kernels::OfferItems<T>& k) {
  using kernels::kItemsInASpan;
  const int64_t queries = k.best.queries;
  const int64_t spans = DivideRoundingUp(k.items, kItemsInASpan);
  const auto find_maximum = [=] LOCKSTEP_DEVICE(int64_t span, auto tile) {
    const int64_t end = math::Min((span + 1) * kItemsInASpan, k.items);
    auto largest = tile.Splat(-INFINITY);
    for (int64_t item = span * kItemsInASpan; item < end; ++item) {
      const auto product = tile.Load(k.products + item * queries);
      largest = math::Select(product > largest, product, largest);
    }
    tile.Store(k.maxima + span * queries, largest);
  };
  ForEachTile<T>(queue, spans, queries, find_maximum, kItemsInASpan);

  const auto offer = [=] LOCKSTEP_DEVICE(int64_t query) {
    const ItemHeap<T> heap{k.best.values + query * k.best.k, k.best.indices + query * k.best.k};
    T worst = heap.values[0];
    for (int64_t span = 0; span < spans; ++span) {
      if (k.maxima[span * queries + query] <= worst) continue;
      const int64_t end = math::Min((span + 1) * kItemsInASpan, k.items);
      for (int64_t item = span * kItemsInASpan; item < end; ++item) {
        const T product = k.products[item * queries + query];
        if (!(product > worst)) continue;
        if (k.excluded_offsets != nullptr &&
            IsStored(k.excluded_offsets, k.excluded, query, k.first_item + item))
          continue;
        heap.ReplaceTop(k.best.k, product, k.first_item + item);
        worst = heap.values[0];
      }
    }
  };
  ParallelFor(queue, queries, offer, spans);
}

template <typename T>
void Run(Queue queue, const kernels::SortBestItems<T>& k) {
  const auto sort = [=] LOCKSTEP_DEVICE(int64_t query) {
    const ItemHeap<T> heap{k.best.values + query * k.best.k, k.best.indices + query * k.best.k};
    for (int64_t last = k.best.k - 1; last > 0; --last) {
      const T value = heap.values[0];
      const int64_t index = heap.indices[0];
      heap.ReplaceTop(last, heap.values[last], heap.indices[last]);
      heap.values[last] = value;
      heap.indices[last] = index;
    }
  };
  ParallelFor(queue, k.best.queries, sort, 8 * k.best.k);
}

LOCKSTEP_EXPORT_FLOATING(kernels::OfferItems);
LOCKSTEP_EXPORT_FLOATING(kernels::SortBestItems);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_LINALG_TOP_PRODUCTS_KERNELS_H_
