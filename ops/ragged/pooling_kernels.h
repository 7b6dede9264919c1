#ifndef LOCKSTEP_OPS_RAGGED_POOLING_KERNELS_H_
#define LOCKSTEP_OPS_RAGGED_POOLING_KERNELS_H_

#include <cstdint>

namespace lockstep::kernels {

enum class Pooling : uint8_t { kSum, kMean, kMax };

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

#endif  // LOCKSTEP_OPS_RAGGED_POOLING_KERNELS_H_
