#ifndef LOCKSTEP_OPS_NORM_RESIDUAL_BRANCH_H_
#define LOCKSTEP_OPS_NORM_RESIDUAL_BRANCH_H_

#include "ops/autograd/activation.h"
#include "ops/tensor/tensor.h"

namespace lockstep::internal {

// The start of x + f(LayerNormalize(x)).
struct ResidualBranch {
  // The input of f, which backward computes again from x.
  Activation normalized;
  // The values of x, to be added. Their gradient joins the other in the norm's own kernel.
  Tensor residual;
};

ResidualBranch NormalizeBranch(const Tensor& x, const Tensor& weight, const Tensor& bias,
                               double epsilon);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_NORM_RESIDUAL_BRANCH_H_
