// Loss functions. Each returns a loss for every sample, like PyTorch's reduction="none", and the
// trainer divides their sum by the count on all ranks. Predictions and targets never broadcast.

#ifndef LOCKSTEP_OPS_LOSS_LOSS_H_
#define LOCKSTEP_OPS_LOSS_LOSS_H_

#include <cstdint>
#include <optional>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// The log loss of sigmoid(logits) against targets from 0 to 1.
Tensor BinaryCrossEntropyWithLogits(const Tensor& logits, const Tensor& targets);

struct CrossEntropyOptions {
  // A label whose loss and gradient are 0, like PyTorch's ignore_index. If the program's loss
  // function returns one loss for each label, the trainer's mean leaves these out on all ranks.
  std::optional<int64_t> ignored_label;
};

// Softmax cross-entropy of logits [..., classes] and integer labels [...]. A logit of -infinity
// masks its class. A label out of range blocks updates, and throws at the host's next read.
Tensor CrossEntropy(const Tensor& logits, const Tensor& labels,
                    const CrossEntropyOptions& options = {});

// CrossEntropy(Affine(x, weight, bias), labels) for x [..., width], weight [classes, width] and a
// bias that may be undefined. It works on a block of rows at a time, and never holds all the
// logits. x and `labels` may be the values of sequences, and one CUDA graph then serves many
// batches.
Tensor LinearCrossEntropy(const Tensor& x, const Tensor& weight, const Tensor& bias,
                          const Tensor& labels, const CrossEntropyOptions& options = {});

Tensor SquaredError(const Tensor& predictions, const Tensor& targets);
Tensor AbsoluteError(const Tensor& predictions, const Tensor& targets);

// Half the squared error while the error is at most `delta`, and linear in the error beyond.
Tensor HuberLoss(const Tensor& predictions, const Tensor& targets, double delta = 1);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_LOSS_LOSS_H_
