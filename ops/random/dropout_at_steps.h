#ifndef LOCKSTEP_OPS_RANDOM_DROPOUT_AT_STEPS_H_
#define LOCKSTEP_OPS_RANDOM_DROPOUT_AT_STEPS_H_

#include "ops/random/random.h"

namespace lockstep::internal {

// Dropout for the tokens of sequences. Rows may share a sample's position in `noise`, and then
// differ in their int64 time `steps`.
Tensor DropoutAtSteps(const Tensor& x, double rate, const Noise& noise, const Tensor& steps);
}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_RANDOM_DROPOUT_AT_STEPS_H_
