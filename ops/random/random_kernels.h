#ifndef LOCKSTEP_OPS_RANDOM_RANDOM_KERNELS_H_
#define LOCKSTEP_OPS_RANDOM_RANDOM_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"
#include "ops/primitives/shard_map.h"

namespace lockstep::kernels {

enum class Distribution : uint8_t { kUniform, kNormal };

// Fills `out` with offset + scale * x, where x is uniform on (0, 1) or standard normal.
template <typename T>
struct Draw {
  Distribution distribution;
  uint64_t key;
  double offset;
  double scale;
  T* out;
  int64_t count;
};

// Fills one rank's rows of a table with what Draw gives those rows of the whole.
template <typename T>
struct DrawShard {
  Draw<T> draw;
  ShardMap map;
  int64_t rank;
  int64_t width;
};

template <typename T>
struct Dropout {
  uint64_t key;
  Indices positions;
  const int64_t* steps;  // Each row's time step, or null if all are 0.
  double rate;
  const T* x;
  T* y;
  int64_t rows;
  int64_t width;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"
#include "ops/random/philox.h"

namespace lockstep::LOCKSTEP_TARGET {

// Box and Muller's transform, from two uniform numbers to two normal ones.
template <typename T>
LOCKSTEP_DEVICE void MakeNormal(T& first, T& second) {
  const T radius = std::sqrt(-2 * std::log(first));
  const T angle = T{6.283185307179586} * second;
  first = radius * std::cos(angle);
  second = radius * std::sin(angle);
}

// Calls store(index, value) for the four numbers of a group.
template <typename T, typename Store>
LOCKSTEP_DEVICE void DrawFour(const kernels::Draw<T>& k, int64_t group, const Store& store) {
  const RandomWords words = Philox(k.key, group, 0);
  T draws[4];
  for (int i = 0; i < 4; ++i) draws[i] = static_cast<T>(words.Uniform(i));
  if (k.distribution == kernels::Distribution::kNormal) {
    MakeNormal(draws[0], draws[1]);
    MakeNormal(draws[2], draws[3]);
  }
  for (int i = 0; i < 4; ++i) store(group * 4 + i, static_cast<T>(k.offset + k.scale * draws[i]));
}

template <typename T>
void Run(Queue queue, const kernels::Draw<T>& k) {
  const auto draw_four = [=] LOCKSTEP_DEVICE(int64_t group) {
    DrawFour(k, group, [&](int64_t index, T value) {
      if (index < k.count) k.out[index] = value;
    });
  };
  ParallelFor(queue, DivideRoundingUp(k.count, 4), draw_four, /*cost=*/100);
}

template <typename T>
void Run(Queue queue, const kernels::DrawShard<T>& k) {
  const auto draw_row = [=] LOCKSTEP_DEVICE(int64_t row) {
    const int64_t first = k.map.IdAt({k.rank, row}) * k.width;
    for (int64_t group = first / 4; group * 4 < first + k.width; ++group) {
      DrawFour(k.draw, group, [&](int64_t index, T value) {
        if (index >= first && index < first + k.width)
          k.draw.out[row * k.width + index - first] = value;
      });
    }
  };
  ParallelFor(queue, k.map.local_rows(), draw_row, /*cost=*/25 * k.width + 75);
}

template <typename T>
void Run(Queue queue, const kernels::Dropout<T>& k) {
  const int64_t groups = DivideRoundingUp(k.width, 4);
  const auto scale = static_cast<T>(1 / (1 - k.rate));
  const auto mask_four = [=] LOCKSTEP_DEVICE(int64_t index) {
    const int64_t row = index / groups;
    const int64_t group = index % groups;
    const int64_t step = k.steps != nullptr ? k.steps[row] : 0;
    const RandomWords words = Philox(k.key, step * groups + group, k.positions[row]);
    for (int i = 0; i < 4 && group * 4 + i < k.width; ++i) {
      const int64_t at = row * k.width + group * 4 + i;
      k.y[at] = k.x[at] * (static_cast<T>(words.Uniform(i) >= k.rate) * scale);
    }
  };
  ParallelFor(queue, k.rows * groups, mask_four, /*cost=*/40);
}

LOCKSTEP_EXPORT_FLOATING(kernels::Draw);
LOCKSTEP_EXPORT_FLOATING(kernels::DrawShard);
LOCKSTEP_EXPORT_FLOATING(kernels::Dropout);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_RANDOM_RANDOM_KERNELS_H_
