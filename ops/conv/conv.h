// Operators on images, which are dense [batch, height, width, channels]. Channels come last because
// both devices are fastest so. Weights have PyTorch's layout. A rerun gives the same bits.

#ifndef LOCKSTEP_OPS_CONV_CONV_H_
#define LOCKSTEP_OPS_CONV_CONV_H_

#include <cstdint>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// How a window moves over an image, in both directions.
struct Sliding {
  int64_t stride = 1;
  int64_t padding = 0;
};

// PyTorch's conv2d with no bias. `weight` is [out channels, channels, height, width].
Tensor Convolve(const Tensor& x, const Tensor& weight, Sliding sliding = {});

// Over windows of size x size, with at most size / 2 of padding. NaN wins a maximum, and the first
// of tied elements gets its gradient. An average counts the padding, as zeros.
Tensor MaxPool(const Tensor& x, int64_t size, Sliding sliding);
Tensor AveragePool(const Tensor& x, int64_t size, Sliding sliding);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_CONV_CONV_H_
