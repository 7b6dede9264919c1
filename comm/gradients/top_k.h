#ifndef LOCKSTEP_COMM_GRADIENTS_TOP_K_H_
#define LOCKSTEP_COMM_GRADIENTS_TOP_K_H_

#include "ops/tensor/tensor.h"

namespace lockstep {

// Top-k with error feedback. Adds the vector `gradient` to `owed`, which holds what earlier steps
// left unsent, and moves the largest `fraction` of that into a row-sparse [elements, 1] matrix.
// A value that is not finite is among the largest, so the step is skipped, and none stays owed.
Tensor TakeLargest(const Tensor& gradient, const Tensor& residual, double fraction);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GRADIENTS_TOP_K_H_
