#ifndef LOCKSTEP_OPS_REDUCE_REDUCE_KERNELS_H_
#define LOCKSTEP_OPS_REDUCE_REDUCE_KERNELS_H_

#include <cstdint>

namespace lockstep::kernels {

enum class Folding : uint8_t { kSum, kMax, kMin };

// The rows that one tile folds, in order. Fixed, so that no sum depends on threads or device.
constexpr int64_t kFoldBlockRows = 64;

// Each slice is `slice_elements` read as rows of `width`, of which the last may be short. Each
// block of rows folds to one, so `out` is [slices, blocks, width].
template <typename T>
struct FoldBlocks {
  Folding folding;
  const T* in;
  T* out;
  int64_t slices;
  int64_t slice_elements;
  int64_t width;
  int64_t blocks;
};

// in [outer, length, inner] to out [outer, inner].
template <typename T>
struct ArgMax {
  const T* in;
  int64_t* out;
  int64_t outer;
  int64_t length;
  int64_t inner;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

using kernels::Folding;

template <Folding kFolding, typename V>
LOCKSTEP_INLINE V Combine(V a, V b) {
  if constexpr (kFolding == Folding::kSum) {
    return a + b;
  } else {
    return kFolding == Folding::kMax ? math::Max(a, b) : math::Min(a, b);
  }
}

template <Folding kFolding, typename T>
void Fold(Queue queue, const kernels::FoldBlocks<T>& k, T identity) {
  const int64_t block_elements = kernels::kFoldBlockRows * k.width;
  const auto fold_block = [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    const int64_t slice = k.blocks == 1 ? row : row / k.blocks;
    const T* in = k.in + slice * k.slice_elements;
    const int64_t begin = (row - slice * k.blocks) * block_elements;
    const int64_t end = math::Min(begin + block_elements, k.slice_elements);
    auto total = tile.Splat(identity);
    for (int64_t at = begin; at < end; at += k.width) {
      total = Combine<kFolding>(total, tile.LoadPadded(in + at, end - at, identity));
    }
    tile.Store(k.out + row * k.width, total);
  };
  ForEachTile<T>(queue, k.slices * k.blocks, k.width, fold_block,
                 math::Min(kernels::kFoldBlockRows, k.slice_elements / k.width));
}

template <typename T>
void Run(Queue queue, const kernels::FoldBlocks<T>& k) {
  switch (k.folding) {
    case Folding::kSum:
      return Fold<Folding::kSum, T>(queue, k, 0);
    case Folding::kMax:
      return Fold<Folding::kMax, T>(queue, k, -INFINITY);
    case Folding::kMin:
      return Fold<Folding::kMin, T>(queue, k, INFINITY);
  }
}

template <typename T>
void Run(Queue queue, const kernels::ArgMax<T>& k) {
  const auto find = [=] LOCKSTEP_DEVICE(int64_t i) {
    const T* in = k.in + i / k.inner * k.length * k.inner + i % k.inner;
    int64_t best = 0;
    for (int64_t at = 1; at < k.length; ++at) {
      if (in[at * k.inner] > in[best * k.inner]) best = at;
    }
    k.out[i] = best;
  };
  ParallelFor(queue, k.outer * k.inner, find, k.length);
}

LOCKSTEP_EXPORT_FLOATING(kernels::FoldBlocks);
LOCKSTEP_EXPORT_FLOATING(kernels::ArgMax);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_REDUCE_REDUCE_KERNELS_H_
