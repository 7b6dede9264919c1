#ifndef LOCKSTEP_OPS_BROADCAST_REDUCE_KERNELS_H_
#define LOCKSTEP_OPS_BROADCAST_REDUCE_KERNELS_H_

#include <cstdint>

namespace lockstep::kernels {

enum class Folding : uint8_t { kSum, kMax, kMin };

// in [slices, length, inner] folds to out [slices, blocks, inner], `block_length` rows at a time.
template <typename T>
struct FoldBlocks {
  Folding folding;
  // Whether a team of lanes (see kernel.h) shares each column of a block. Otherwise one lane folds
  // it in order, as one always does for integers.
  bool by_teams;
  const T* in;
  T* out;
  int64_t slices;
  int64_t length;
  int64_t inner;
  int64_t block_length;
  int64_t blocks;
};

// For in [outer, length, inner], out [outer, inner] is the position of the first largest element.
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

template <typename T>
struct FoldBlock {
  const T* in;
  int64_t length;
};

// The rows of block `number`. Blocks are numbered through all slices.
template <typename T>
LOCKSTEP_DEVICE FoldBlock<T> BlockOf(const kernels::FoldBlocks<T>& k, int64_t number) {
  const int64_t slice = k.blocks == 1 ? number : number / k.blocks;
  const int64_t first = (number - slice * k.blocks) * k.block_length;
  return {k.in + (slice * k.length + first) * k.inner, math::Min(k.block_length, k.length - first)};
}

template <typename Combine, typename T>
void Fold(Queue queue, const kernels::FoldBlocks<T>& k, T identity) {
  const auto by_team = [=] LOCKSTEP_DEVICE(int64_t i, auto team) {
    const int64_t number = k.inner == 1 ? i : i / k.inner;
    const FoldBlock<T> block = BlockOf(k, number);
    const T* const column = block.in + (i - number * k.inner);
    const T total = team.Reduce(block.length, identity, Combine(),
                                [&](auto tile) { return tile.LoadStrided(column, k.inner); });
    if (team.is_leader()) k.out[i] = total;
  };
  const auto by_lane = [=] LOCKSTEP_DEVICE(int64_t number, auto tile) {
    const FoldBlock<T> block = BlockOf(k, number);
    auto total = tile.Splat(identity);
    LOCKSTEP_OVERLAP_LOADS
    for (int64_t row = 0; row < block.length; ++row)
      total = Combine()(total, tile.Load(block.in + row * k.inner));
    tile.Store(k.out + number * k.inner, total);
  };
  const int64_t longest = math::Min(k.block_length, k.length);
  if (k.by_teams) return ForEachRow<T>(queue, k.slices * k.blocks * k.inner, longest, by_team);
  ForEachTile<T>(queue, k.slices * k.blocks, k.inner, by_lane, longest);
}

template <typename T>
void Run(Queue queue, const kernels::FoldBlocks<T>& k) {
  switch (k.folding) {
    case Folding::kSum:
      return Fold<math::Plus, T>(queue, k, 0);
    case Folding::kMax:
      return Fold<math::Larger, T>(queue, k, -INFINITY);
    case Folding::kMin:
      return Fold<math::Smaller, T>(queue, k, INFINITY);
  }
}

void Run(Queue queue, const kernels::FoldBlocks<int64_t>& k) {
  const auto fold = [=] LOCKSTEP_DEVICE(int64_t i) {
    const FoldBlock<int64_t> block = BlockOf(k, i / k.inner);
    int64_t total = 0;
    for (int64_t row = 0; row < block.length; ++row) {
      const int64_t value = block.in[row * k.inner + i % k.inner];
      if (k.folding == Folding::kSum) {
        // Unsigned, so that an overflow wraps around.
        total = static_cast<int64_t>(static_cast<uint64_t>(total) + static_cast<uint64_t>(value));
      } else if (row == 0 || (k.folding == Folding::kMax ? value > total : value < total)) {
        total = value;
      }
    }
    k.out[i] = total;
  };
  ParallelFor(queue, k.slices * k.blocks * k.inner, fold, k.block_length);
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
LOCKSTEP_EXPORT(kernels::FoldBlocks<int64_t>);
LOCKSTEP_EXPORT_FLOATING(kernels::ArgMax);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_BROADCAST_REDUCE_KERNELS_H_
