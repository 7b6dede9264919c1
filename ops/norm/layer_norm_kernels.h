#ifndef LOCKSTEP_OPS_NORM_LAYER_NORM_KERNELS_H_
#define LOCKSTEP_OPS_NORM_LAYER_NORM_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

// A row of x is normalized as (x - means[row]) * scales[row].
template <typename T>
struct NormalizedRows {
  const T* x;
  T* means;
  T* scales;
  const T* weight;
  const T* bias;  // Null for none.
  int64_t rows;
  int64_t width;
  // False for RMS normalization, whose means are 0.
  bool centres;
};

template <typename T>
struct NormalizeRows {
  NormalizedRows<T> in;
  // False if the means and scales are those of an earlier launch.
  bool measures;
  T epsilon;
  T* y;
};

// Writes the gradient of x, plus `more` unless that is null.
template <typename T>
struct NormalizeRowsGradient {
  NormalizedRows<T> in;
  const T* dy;
  const T* more;
  T* dx;
};

// For each block of rows, writes the sums for the weight's gradient and then those for the bias's.
template <typename T>
struct NormalizeRowsSums {
  static constexpr int64_t kBlockRows = 16;

  NormalizedRows<T> in;
  const T* dy;
  T* sums;  // [blocks, 2, width]
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename T>
void Run(Queue queue, const kernels::NormalizeRows<T>& k) {
  const kernels::NormalizedRows<T> in = k.in;
  const auto normalize = [=] LOCKSTEP_DEVICE(int64_t row, auto team) {
    const T* const x = in.x + row * in.width;
    const auto mean_of = [&](const auto& term) {
      return team.Reduce(in.width, 0, math::Plus(), term) / static_cast<T>(in.width);
    };
    T mean = k.measures ? 0 : in.means[row];
    T scale = k.measures ? 0 : in.scales[row];
    if (k.measures) {
      if (in.centres) mean = mean_of([&](auto tile) { return tile.Load(x); });
      const T variance = mean_of([&](auto tile) {
        const auto centred = tile.Load(x) - tile.Splat(mean);
        return centred * centred;
      });
      scale = 1 / math::Sqrt(variance + k.epsilon);
      if (team.is_leader()) {
        in.means[row] = mean;
        in.scales[row] = scale;
      }
    }
    team.ForEach(in.width, [&](auto tile) {
      auto y = (tile.Load(x) - tile.Splat(mean)) * tile.Splat(scale) * tile.Load(in.weight);
      if (in.bias != nullptr) y += tile.Load(in.bias);
      tile.Store(k.y + row * in.width, y);
    });
  };
  ForEachRow<T>(queue, in.rows, in.width, normalize, /*cost=*/3);
}

template <typename T, typename Tile>
LOCKSTEP_DEVICE auto NormalizedAt(const kernels::NormalizedRows<T>& in, int64_t row, Tile tile) {
  return (tile.Load(in.x + row * in.width) - tile.Splat(in.means[row])) *
         tile.Splat(in.scales[row]);
}

template <typename T>
void Run(Queue queue, const kernels::NormalizeRowsGradient<T>& k) {
  const kernels::NormalizedRows<T> in = k.in;
  const auto differentiate = [=] LOCKSTEP_DEVICE(int64_t row, auto team) {
    const int64_t at = row * in.width;
    const auto weighted = [&](auto tile) { return tile.Load(k.dy + at) * tile.Load(in.weight); };
    const auto mean_of = [&](const auto& term) {
      return team.Reduce(in.width, 0, math::Plus(), term) / static_cast<T>(in.width);
    };
    const T shift = in.centres ? mean_of(weighted) : 0;
    const T stretch =
        mean_of([&](auto tile) { return weighted(tile) * NormalizedAt(in, row, tile); });
    team.ForEach(in.width, [&](auto tile) {
      auto dx = tile.Splat(in.scales[row]) * (weighted(tile) - tile.Splat(shift) -
                                              NormalizedAt(in, row, tile) * tile.Splat(stretch));
      if (k.more != nullptr) dx += tile.Load(k.more + at);
      tile.Store(k.dx + at, dx);
    });
  };
  ForEachRow<T>(queue, in.rows, in.width, differentiate, /*cost=*/4);
}

template <typename T>
void Run(Queue queue, const kernels::NormalizeRowsSums<T>& k) {
  constexpr int64_t kBlockRows = kernels::NormalizeRowsSums<T>::kBlockRows;
  const kernels::NormalizedRows<T> in = k.in;
  const auto sum_block = [=] LOCKSTEP_DEVICE(int64_t block, auto tile) {
    auto for_weight = tile.Splat(0);
    auto for_bias = tile.Splat(0);
    for (int64_t row = block * kBlockRows; row < (block + 1) * kBlockRows && row < in.rows; ++row) {
      const auto dy = tile.Load(k.dy + row * in.width);
      for_weight += dy * NormalizedAt(in, row, tile);
      for_bias += dy;
    }
    tile.Store(k.sums + 2 * block * in.width, for_weight);
    tile.Store(k.sums + (2 * block + 1) * in.width, for_bias);
  };
  ForEachTile<T>(queue, DivideRoundingUp(in.rows, kBlockRows), in.width, sum_block, 2 * kBlockRows);
}

LOCKSTEP_EXPORT_FLOATING(kernels::NormalizeRows);
LOCKSTEP_EXPORT_FLOATING(kernels::NormalizeRowsGradient);
LOCKSTEP_EXPORT_FLOATING(kernels::NormalizeRowsSums);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_NORM_LAYER_NORM_KERNELS_H_
