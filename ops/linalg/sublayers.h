// The linear parts of a transformer's layer, fused. The caller has checked their shapes.

#ifndef LOCKSTEP_OPS_LINALG_SUBLAYERS_H_
#define LOCKSTEP_OPS_LINALG_SUBLAYERS_H_

#include "ops/autograd/activation.h"
#include "ops/tensor/tensor.h"

namespace lockstep::internal {

// The weights of a linear layer.
struct Projection {
  Tensor weight;
  Tensor bias;
  // Whether `weight` is [in, out], as GPT-2's are, and not [out, in].
  bool is_transposed = false;
};

// The layer's result for x [rows, in], plus `residual` [rows, out] if that is defined.
Tensor Project(const Activation& x, const Projection& layer, const Tensor& residual = {});

// Project(gelu(Project(x, up)), down, residual), which keeps only the GELU's input for backward.
Tensor FeedForward(const Activation& x, const Projection& up, const Projection& down,
                   bool has_exact_gelu, const Tensor& residual = {});

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_LINALG_SUBLAYERS_H_
