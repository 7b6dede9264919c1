// Each gives a loss for every sample, not their mean: the trainer divides their sum by the count on
// all ranks. Predictions and targets have one shape; they never broadcast.

#ifndef LOCKSTEP_OPS_LOSS_LOSS_H_
#define LOCKSTEP_OPS_LOSS_LOSS_H_

#include "ops/engine/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// Targets are from 0 to 1.
Tensor BinaryCrossEntropyWithLogits(const Tensor& logits, const Tensor& targets);

// logits [..., classes] and integer labels [...]. A label outside the classes throws at the next
// read, and blocks updates.
Tensor CrossEntropy(const Tensor& logits, const Tensor& labels);

Tensor SquaredError(const Tensor& predictions, const Tensor& targets);
Tensor AbsoluteError(const Tensor& predictions, const Tensor& targets);

// Half the squared error up to `delta`, and linear beyond.
Tensor HuberLoss(const Tensor& predictions, const Tensor& targets, double delta = 1);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_LOSS_LOSS_H_
