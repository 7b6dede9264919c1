#ifndef LOCKSTEP_OPS_RANDOM_DROPOUT_AT_STEPS_H_
#define LOCKSTEP_OPS_RANDOM_DROPOUT_AT_STEPS_H_

#include "ops/random/random.h"

namespace lockstep::internal {

// For rows that share a position and differ in their int64 `steps`, as a sequence's tokens do.
Tensor DropoutAtSteps(const Tensor& x, double rate, const Noise& noise, const Tensor& steps);
}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_RANDOM_DROPOUT_AT_STEPS_H_
