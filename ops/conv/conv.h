// Convolution and pooling of dense images [batch, height, width, channels]. Channels come last
// because that is fastest on both devices. Weights have PyTorch's layout. All are deterministic.

#ifndef LOCKSTEP_OPS_CONV_CONV_H_
#define LOCKSTEP_OPS_CONV_CONV_H_

#include <cstdint>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// The stride and padding of a window, which are the same for height and width.
struct Sliding {
  int64_t stride = 1;
  int64_t padding = 0;
};

// PyTorch's conv2d with no bias. `weight` is [out channels, channels, height, width].
Tensor Convolve(const Tensor& x, const Tensor& weight, Sliding sliding = {});

// Pooling over windows of size x size, with at most size / 2 of padding. In MaxPool, NaN wins, and
// the first of tied elements gets the gradient. AveragePool counts the padding as zeros.
Tensor MaxPool(const Tensor& x, int64_t size, Sliding sliding);
Tensor AveragePool(const Tensor& x, int64_t size, Sliding sliding);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_CONV_CONV_H_
