#ifndef LOCKSTEP_OPS_NORM_BATCH_NORM_H_
#define LOCKSTEP_OPS_NORM_BATCH_NORM_H_

#include <functional>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// An in-place all-reduce: replaces a dense tensor with its sum over the ranks that share a batch.
using SumOverBatch = std::function<void(const Tensor&)>;

// The parameters and buffers of a batch norm layer. The first four have the shape [channels].
struct BatchNormWeights {
  Tensor weight;
  Tensor bias;
  Tensor running_mean;
  Tensor running_var;
  // The number of training batches so far, as an int64 scalar. It may be left undefined.
  Tensor num_batches_tracked;
};

struct BatchNormOptions {
  // If true, normalizes by the batch's statistics and, if they are finite, updates the running
  // ones. If false, normalizes by the running statistics.
  bool training = false;
  // Set this for synchronized batch norm, where x is one rank's possibly empty part of the batch.
  // Forward and backward each call it once.
  SumOverBatch sum_over_batch;
  // Fused steps after the normalization: `residual` is added if it is defined, and then ReLU is
  // applied if `relu` is true.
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
