// Reductions of dense floating tensors. With an axis they remove it; without, they give a scalar.
// Their bits depend on neither the threads nor the instruction set.

#ifndef LOCKSTEP_OPS_REDUCE_REDUCE_H_
#define LOCKSTEP_OPS_REDUCE_REDUCE_H_

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// Sum and Mean also take a CSR or row-sparse matrix, whose implicit zeros count. Their results are
// dense. Sum also takes integers, and gives int64.
Tensor Sum(const Tensor& x);
Tensor Sum(const Tensor& x, int axis);

Tensor Mean(const Tensor& x);
Tensor Mean(const Tensor& x, int axis);

// The largest or smallest element along an axis, which must not be empty, or NaN if there is one.
// Tied elements share the gradient equally. Both also take integers.
Tensor Max(const Tensor& x, int axis);
Tensor Min(const Tensor& x, int axis);

// The int64 position of the first largest element.
Tensor ArgMax(const Tensor& x, int axis);

// The Euclidean length of all of x, or of its vectors along an axis. No square overflows or
// vanishes on the way. The gradient at a vector of zeros is zero.
Tensor VectorNorm(const Tensor& x);
Tensor VectorNorm(const Tensor& x, int axis);

// x with each vector along `axis` divided by its Euclidean length, however small or large that is.
// A vector of zeros is divided by 1, so it stays zero and its gradient passes through unchanged.
// PyTorch's `normalize` differs below a length of 1e-12, where it divides by 1e-12.
Tensor Normalize(const Tensor& x, int axis = -1);

// LogSumExp, Softmax and LogSoftmax do not overflow on large inputs. The last two keep the shape.
Tensor LogSumExp(const Tensor& x, int axis = -1);
Tensor Softmax(const Tensor& x, int axis = -1);
Tensor LogSoftmax(const Tensor& x, int axis = -1);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_REDUCE_REDUCE_H_
