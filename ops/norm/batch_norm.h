#ifndef LOCKSTEP_OPS_NORM_BATCH_NORM_H_
#define LOCKSTEP_OPS_NORM_BATCH_NORM_H_

#include <functional>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// Replaces a dense tensor, in place, with its sum over all that hold a part of the same batch.
using SumOverBatch = std::function<void(const Tensor&)>;

// The first four are [channels].
struct BatchNormWeights {
  Tensor weight;
  Tensor bias;
  Tensor running_mean;
  Tensor running_var;
  // An int64 scalar, or undefined.
  Tensor num_batches_tracked;
};

struct BatchNormOptions {
  // Uses the batch's statistics and updates the running ones, unless they are not finite. Otherwise
  // it uses the running ones.
  bool training = false;
  // If x is one part of the batch, which may be empty. Forward and backward each call it once.
  SumOverBatch sum_over_batch;
  // The result is Relu(normalized + residual), in one pass. Each of the two is optional.
  Tensor residual;
  bool relu = false;
  double momentum = 0.1;
  double epsilon = 1e-5;
};

// PyTorch's batch_norm, for x [..., channels].
Tensor BatchNormalize(const Tensor& x, const BatchNormWeights& weights,
                      const BatchNormOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_NORM_BATCH_NORM_H_
