// Each gives a loss for every sample, not their mean: the trainer divides their sum by the count on
// all ranks. Predictions and targets have one shape; they never broadcast.

#ifndef LOCKSTEP_OPS_LOSS_LOSS_H_
#define LOCKSTEP_OPS_LOSS_LOSS_H_

#include <cstdint>
#include <optional>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// Targets are from 0 to 1.
Tensor BinaryCrossEntropyWithLogits(const Tensor& logits, const Tensor& targets);

struct CrossEntropyOptions {
  // Such as -100, for padding. Its loss and gradient are 0. If a loss function returns a loss for
  // each label, the trainer divides their sum by the number of other labels on all ranks.
  std::optional<int64_t> ignored_label;
};

// logits [..., classes] and integer labels [...]. A logit of -infinity masks its class. A label
// outside the classes throws at the next read, and blocks updates.
Tensor CrossEntropy(const Tensor& logits, const Tensor& labels,
                    const CrossEntropyOptions& options = {});

Tensor SquaredError(const Tensor& predictions, const Tensor& targets);
Tensor AbsoluteError(const Tensor& predictions, const Tensor& targets);

// Half the squared error up to `delta`, and linear beyond.
Tensor HuberLoss(const Tensor& predictions, const Tensor& targets, double delta = 1);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_LOSS_LOSS_H_
