// Kernels for batch normalisation of x [rows, channels]. A sum down the rows is first taken over
// chunks of rows, in parallel.

#ifndef LOCKSTEP_OPS_NORM_BATCH_NORM_KERNELS_H_
#define LOCKSTEP_OPS_NORM_BATCH_NORM_KERNELS_H_

#include <cstdint>

namespace lockstep::kernels {

constexpr int64_t kNormChunkRows = 256;

// The float64 sums from which a channel's mean and variance follow. Ranks can only add their sums,
// and with a large mean the variance is a small difference of large sums. So each value is split
// into a pivot of 24 bits plus a remainder, and each pivot's square into a head and a tail. The
// sums of pivots, heads and tails are exact wherever the variance is small, and so cancel exactly.
enum Moment : uint8_t {
  kCount,
  kPivots,
  kSquareHeads,
  kSquareTails,
  kRemainders,
  // The sum of value² - pivot².
  kSquareRemainders,
  kMoments
};

// The factors that normalize each channel. Each pointer is to a vector [channels].
template <typename T>
struct ChannelScaling {
  static constexpr int kRows = 5;

  T* mean;
  // The rounding error of `mean`: the true mean is mean + mean_tail.
  T* mean_tail;
  T* inverse_deviation;
  // inverse_deviation times the channel's weight.
  T* scale;
  // 1 / the rows of the batch on all ranks, or 0 when the running statistics are used.
  T* share;
};

template <typename T>
struct ChunkMoments {
  const T* x;
  int64_t rows;
  int64_t channels;
  T* scratch;       // [chunks, 2, channels]
  double* moments;  // [chunks, kMoments, channels]
};

template <typename T>
struct FindScaling {
  // The Moment sums [kMoments, channels] over all ranks, or null to use the running statistics.
  const double* moments;
  int64_t channels;
  const T* weight;
  T* running_mean;
  T* running_var;
  int64_t* batches;  // May be null.
  double momentum;
  double epsilon;
  ChannelScaling<T> scaling;
};

template <typename T>
struct Normalize {
  const T* x;
  int64_t rows;
  int64_t channels;
  ChannelScaling<T> scaling;
  const T* bias;
  const T* residual;  // May be null.
  bool relu;
  T* y;
};

// The forward pass's tensors and the incoming gradient, which both backward kernels read.
template <typename T>
struct NormalizedBatch {
  const T* x;
  const T* y;  // Null with no ReLU.
  const T* dy;
  int64_t rows;
  int64_t channels;
  ChannelScaling<T> scaling;
};

template <typename T>
struct ChunkGradients {
  NormalizedBatch<T> batch;
  // Receives each chunk's gradients of the bias and the weight, as [chunks, 2, channels].
  T* sums;
};

template <typename T>
struct NormalizeGradient {
  NormalizedBatch<T> batch;
  // The gradients of the bias and the weight over all ranks, as [2, channels].
  const T* sums;
  T* dx;
  T* d_residual;  // May be null.
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

using kernels::kNormChunkRows;

LOCKSTEP_INLINE int64_t EndOfChunk(int64_t chunk, int64_t rows) {
  return math::Min((chunk + 1) * kNormChunkRows, rows);
}

// The first 24 bits of x, by Veltkamp's splitting.
LOCKSTEP_INLINE double HeadOf(double x) {
  const double scaled = x * (0x1p29 + 1);
  return scaled - (scaled - x);
}

// Each chunk's first row is subtracted before summing, so that a large mean costs no precision.
template <typename T>
void Run(Queue queue, const kernels::ChunkMoments<T>& k) {
  const int64_t chunks = DivideRoundingUp(k.rows, kNormChunkRows);
  const int64_t channels = k.channels;
  const auto sum_chunk = [=] LOCKSTEP_DEVICE(int64_t chunk, auto tile) {
    const auto first = tile.Load(k.x + chunk * kNormChunkRows * channels);
    auto sum = tile.Splat(0);
    auto squares = tile.Splat(0);
    for (int64_t row = chunk * kNormChunkRows, end = EndOfChunk(chunk, k.rows); row < end; ++row) {
      const auto offset = tile.Load(k.x + row * channels) - first;
      sum += offset;
      squares += offset * offset;
    }
    tile.Store(k.scratch + 2 * chunk * channels, sum);
    tile.Store(k.scratch + (2 * chunk + 1) * channels, squares);
  };
  ForEachTile<T>(queue, chunks, channels, sum_chunk, kNormChunkRows);

  ParallelFor(queue, chunks * channels, [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t chunk = i / channels;
    const int64_t channel = i % channels;
    const auto count = static_cast<double>(EndOfChunk(chunk, k.rows) - chunk * kNormChunkRows);
    const T* const x = k.x + chunk * kNormChunkRows * channels + channel;
    const double first = *x;
    double sum = k.scratch[2 * chunk * channels + channel];
    double squares = k.scratch[(2 * chunk + 1) * channels + channel];
    // The squares of finite floats may overflow. The chunk is then summed again in float64.
    if (squares == INFINITY) {
      sum = squares = 0;
      for (int64_t row = 0; row < EndOfChunk(chunk, k.rows) - chunk * kNormChunkRows; ++row) {
        sum += x[row * channels] - first;
        squares += (x[row * channels] - first) * (x[row * channels] - first);
      }
    }
    const double pivot = HeadOf(first);
    const double shift = first - pivot;
    const double remainders = sum + count * shift;
    double* const moments = k.moments + kernels::kMoments * chunk * channels + channel;
    moments[kernels::kCount * channels] = count;
    moments[kernels::kPivots * channels] = count * pivot;
    moments[kernels::kSquareHeads * channels] = count * HeadOf(pivot * pivot);
    moments[kernels::kSquareTails * channels] = count * (pivot * pivot - HeadOf(pivot * pivot));
    moments[kernels::kRemainders * channels] = remainders;
    moments[kernels::kSquareRemainders * channels] =
        2 * pivot * remainders + squares + shift * (sum + remainders);
  });
}

template <typename T>
void Run(Queue queue, const kernels::FindScaling<T>& k) {
  ParallelFor(queue, k.channels, [=] LOCKSTEP_DEVICE(int64_t c) {
    double mean = k.running_mean[c];
    double mean_tail = 0;
    double variance = k.running_var[c];
    const double count = k.moments == nullptr ? 0 : k.moments[c];
    if (count > 0) {
      // Shifts the sums to one pivot for the whole batch, and derives the mean and variance.
      const auto moment = [&](kernels::Moment which) { return k.moments[which * k.channels + c]; };
      const double pivot = HeadOf(moment(kernels::kPivots) / count);
      const double head = HeadOf(pivot * pivot);
      const double of_pivots = moment(kernels::kPivots) - count * pivot;
      const double squares =
          ((moment(kernels::kSquareHeads) - count * head) +
           (moment(kernels::kSquareTails) - count * (pivot * pivot - head)) -
           2 * pivot * of_pivots) +
          (moment(kernels::kSquareRemainders) - 2 * pivot * moment(kernels::kRemainders));
      const double offset = (of_pivots + moment(kernels::kRemainders)) / count;
      mean = pivot + offset;
      mean_tail = (pivot - static_cast<T>(mean)) + offset;
      variance = math::Max(squares / count - offset * offset, 0.0);
      const auto blend = [&](T& running, double value) {
        running = static_cast<T>(running + k.momentum * (value - running));
      };
      // A batch that is not finite loses its own step, and must not spoil the running statistics.
      if (count > 1 && static_cast<T>(2 * variance) < INFINITY) {
        blend(k.running_mean[c], mean);
        blend(k.running_var[c], variance * count / (count - 1));
      }
      if (c == 0 && k.batches != nullptr) ++*k.batches;
    }
    const double inverse_deviation = 1 / math::Sqrt(variance + k.epsilon);
    k.scaling.mean[c] = static_cast<T>(mean);
    k.scaling.mean_tail[c] = static_cast<T>(mean_tail);
    k.scaling.inverse_deviation[c] = static_cast<T>(inverse_deviation);
    k.scaling.scale[c] = static_cast<T>(inverse_deviation * k.weight[c]);
    k.scaling.share[c] = static_cast<T>(count > 0 ? 1 / count : 0);
  });
}

template <typename T, typename Tile>
LOCKSTEP_INLINE auto Centered(const T* x, const kernels::ChannelScaling<T>& scaling, Tile tile) {
  return tile.Load(x) - tile.Load(scaling.mean) - tile.Load(scaling.mean_tail);
}

template <typename T>
void Run(Queue queue, const kernels::Normalize<T>& k) {
  ForEachTile<T>(queue, k.rows, k.channels, [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    const int64_t at = row * k.channels;
    auto y = Centered(k.x + at, k.scaling, tile) * tile.Load(k.scaling.scale) + tile.Load(k.bias);
    if (k.residual != nullptr) y += tile.Load(k.residual + at);
    tile.Store(k.y + at, k.relu ? math::Select(y < tile.Splat(0), tile.Splat(0), y) : y);
  });
}

template <typename T, typename Tile>
LOCKSTEP_INLINE auto GradientBeforeRelu(const kernels::NormalizedBatch<T>& b, int64_t at,
                                        Tile tile) {
  const auto dy = tile.Load(b.dy + at);
  return b.y == nullptr ? dy : math::Select(tile.Load(b.y + at) > tile.Splat(0), dy, tile.Splat(0));
}

template <typename T, typename Tile>
LOCKSTEP_INLINE auto Standardized(const kernels::NormalizedBatch<T>& b, int64_t at, Tile tile) {
  return Centered(b.x + at, b.scaling, tile) * tile.Load(b.scaling.inverse_deviation);
}

template <typename T>
void Run(Queue queue, const kernels::ChunkGradients<T>& k) {
  const kernels::NormalizedBatch<T> b = k.batch;
  const auto sum_chunk = [=] LOCKSTEP_DEVICE(int64_t chunk, auto tile) {
    auto d_bias = tile.Splat(0);
    auto d_weight = tile.Splat(0);
    for (int64_t row = chunk * kNormChunkRows, end = EndOfChunk(chunk, b.rows); row < end; ++row) {
      const auto gradient = GradientBeforeRelu(b, row * b.channels, tile);
      d_bias += gradient;
      d_weight += gradient * Standardized(b, row * b.channels, tile);
    }
    tile.Store(k.sums + 2 * chunk * b.channels, d_bias);
    tile.Store(k.sums + (2 * chunk + 1) * b.channels, d_weight);
  };
  ForEachTile<T>(queue, DivideRoundingUp(b.rows, kNormChunkRows), b.channels, sum_chunk,
                 kNormChunkRows);
}

template <typename T>
void Run(Queue queue, const kernels::NormalizeGradient<T>& k) {
  const kernels::NormalizedBatch<T> b = k.batch;
  ForEachTile<T>(queue, b.rows, b.channels, [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    const int64_t at = row * b.channels;
    const auto gradient = GradientBeforeRelu(b, at, tile);
    const auto through_statistics =
        (tile.Load(k.sums) + Standardized(b, at, tile) * tile.Load(k.sums + b.channels)) *
        tile.Load(b.scaling.share);
    tile.Store(k.dx + at, (gradient - through_statistics) * tile.Load(b.scaling.scale));
    if (k.d_residual != nullptr) tile.Store(k.d_residual + at, gradient);
  });
}

LOCKSTEP_EXPORT_FLOATING(kernels::ChunkMoments);
LOCKSTEP_EXPORT_FLOATING(kernels::FindScaling);
LOCKSTEP_EXPORT_FLOATING(kernels::Normalize);
LOCKSTEP_EXPORT_FLOATING(kernels::ChunkGradients);
LOCKSTEP_EXPORT_FLOATING(kernels::NormalizeGradient);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_NORM_BATCH_NORM_KERNELS_H_
