#ifndef LOCKSTEP_OPS_RAGGED_POOLING_KERNELS_H_
#define LOCKSTEP_OPS_RAGGED_POOLING_KERNELS_H_

#include <cstdint>

namespace lockstep::kernels {

enum class Pooling : uint8_t { kSum, kMean, kMax, kFirst };

// Sequence i is rows starts[i] to starts[i + 1] - 1 of x, and becomes row i of y.
template <typename T>
struct Pool {
  Pooling pooling;
  const int64_t* starts;
  int64_t sequences;
  int64_t mean_length;
  int64_t width;
  const T* x;
  T* y;
};

template <typename T>
struct PoolGradient {
  Pool<T> forward;
  const T* dy;
  T* dx;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

using kernels::Pooling;

template <typename T>
void Run(Queue queue, const kernels::Pool<T>& k) {
  const auto pool = [=] LOCKSTEP_DEVICE(int64_t sequence, auto tile) {
    const int64_t begin = k.starts[sequence];
    const int64_t end = k.starts[sequence + 1];
    auto total = begin < end ? tile.Load(k.x + begin * k.width) : tile.Splat(0);
    for (int64_t token = begin + 1; token < end && k.pooling != Pooling::kFirst; ++token) {
      const auto value = tile.Load(k.x + token * k.width);
      total = k.pooling == Pooling::kMax ? math::Max(total, value) : total + value;
    }
    if (k.pooling == Pooling::kMean && begin < end)
      total = total / tile.Splat(static_cast<T>(end - begin));
    tile.Store(k.y + sequence * k.width, total);
  };
  ForEachTile<T>(queue, k.sequences, k.width, pool, k.mean_length);
}

template <typename T>
void Run(Queue queue, const kernels::PoolGradient<T>& k) {
  const kernels::Pool<T> f = k.forward;
  const auto spread = [=] LOCKSTEP_DEVICE(int64_t sequence, auto tile) {
    const int64_t begin = f.starts[sequence];
    const int64_t end = f.starts[sequence + 1];
    const auto y = tile.Load(f.y + sequence * f.width);
    // `yes` for the tokens that made y, and 0 for the others.
    const auto if_counted = [&](int64_t token, auto yes) {
      if (f.pooling == Pooling::kFirst && token > begin) return tile.Splat(0);
      if (f.pooling != Pooling::kMax) return yes;
      return math::Select(tile.Load(f.x + token * f.width) == y, yes, tile.Splat(0));
    };
    auto share = tile.Load(k.dy + sequence * f.width);
    if (f.pooling != Pooling::kSum) {
      auto counted = tile.Splat(0);
      for (int64_t token = begin; token < end; ++token) counted += if_counted(token, tile.Splat(1));
      share = share / counted;
    }
    for (int64_t token = begin; token < end; ++token)
      tile.Store(k.dx + token * f.width, if_counted(token, share));
  };
  ForEachTile<T>(queue, f.sequences, f.width, spread, 2 * f.mean_length);
}

LOCKSTEP_EXPORT_FLOATING(kernels::Pool);
LOCKSTEP_EXPORT_FLOATING(kernels::PoolGradient);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_RAGGED_POOLING_KERNELS_H_
