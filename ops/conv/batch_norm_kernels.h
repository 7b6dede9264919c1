// Batch normalisation of x [rows, channels]. Sums down the rows start in chunks.

#ifndef LOCKSTEP_OPS_CONV_BATCH_NORM_KERNELS_H_
#define LOCKSTEP_OPS_CONV_BATCH_NORM_KERNELS_H_

#include <cstdint>

namespace lockstep::kernels {

constexpr int64_t kNormChunkRows = 256;

// Each is [channels].
template <typename T>
struct ChannelScaling {
  T* mean;
  T* inverse_deviation;
  // That times the weight.
  T* scale;
  // 1 / rows of the whole batch, or 0 if the statistics are not the batch's.
  T* share;
};

template <typename T>
struct ChunkMoments {
  const T* x;
  int64_t rows;
  int64_t channels;
  T* scratch;  // [chunks, 2, channels]
  // [chunks, 3, channels]: the count, the sum and the sum of squares.
  double* moments;
};

template <typename T>
struct FindScaling {
  // [3, channels] for the whole batch, or null to use the running statistics.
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

// What both passes of the gradient read.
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
  // [chunks, 2, channels]: the gradients of the bias and the weight.
  T* sums;
};

template <typename T>
struct NormalizeGradient {
  NormalizedBatch<T> batch;
  // [2, channels]: those for the whole batch.
  const T* sums;
  T* dx;
  T* d_residual;  // May be null.
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_CONV_BATCH_NORM_KERNELS_H_
