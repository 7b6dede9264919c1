// Reductions that the tape does not see, for other operators to build on.

#ifndef LOCKSTEP_OPS_BROADCAST_FOLD_H_
#define LOCKSTEP_OPS_BROADCAST_FOLD_H_

#include "ops/broadcast/reduce_kernels.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

// Folds axes [first, last) of a dense floating or int64 tensor, and leaves them with size 1. The
// order of the operations depends on the shape alone.
Tensor Fold(kernels::Folding folding, const Tensor& x, int first, int last);

// Undoes a broadcast from `shape`, by summing.
Tensor SumToShape(const Tensor& x, const Shape& shape);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_BROADCAST_FOLD_H_
