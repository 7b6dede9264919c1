#ifndef LOCKSTEP_OPS_NORM_LAYER_NORM_H_
#define LOCKSTEP_OPS_NORM_LAYER_NORM_H_

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// PyTorch's layer_norm over the last axis of x [..., width]: (x - mean) / sqrt(variance + epsilon),
// times weight [width], plus bias [width]. An undefined bias adds nothing.
Tensor LayerNormalize(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                      double epsilon = 1e-5);

// PyTorch's rms_norm over the last axis: x / sqrt(mean of x² + epsilon), times weight [width].
Tensor RmsNormalize(const Tensor& x, const Tensor& weight, double epsilon = 1e-6);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_NORM_LAYER_NORM_H_
