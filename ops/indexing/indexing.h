// Operators that work along one axis of a dense tensor of any type. None waits for the device, and
// their sums have a fixed order, so their bits depend on neither the threads nor the device.

#ifndef LOCKSTEP_OPS_INDEXING_INDEXING_H_
#define LOCKSTEP_OPS_INDEXING_INDEXING_H_

#include <cstdint>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// As torch.gather: for a matrix and axis 1, result[i][j] = x[i][index[i][j]]. `index` holds int32
// or int64, has as many axes as x, and is no larger than x on the other axes. The result has its
// shape. An index outside the axis throws at the next read by the host, and the optimizer skips its
// updates until then. For whole rows of an embedding table use Lookup, whose gradient is
// row-sparse.
Tensor Gather(const Tensor& x, int axis, const Tensor& index);

// As torch.scatter_add: for a matrix and axis 1, a copy of x in which source[i][j] is added to
// [i][index[i][j]]. `index` is as for Gather, and no larger than `source` on any axis.
Tensor ScatterAdd(const Tensor& x, int axis, const Tensor& index, const Tensor& source);

struct TopKResult {
  Tensor values;
  Tensor indices;  // int64: each value's position along the axis.
};

// The k largest elements along an axis in descending order, or the k smallest in ascending order.
// Of equal elements the earlier comes first. NaN counts as larger than any number, as in PyTorch.
// With k equal to the size of the axis, it is a stable sort.
TopKResult TopK(const Tensor& x, int64_t k, int axis = -1, bool largest = true);

// The sum of each element and those before it along an axis. Integers give int64, and float32 is
// added up in float64.
Tensor CumSum(const Tensor& x, int axis);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_INDEXING_INDEXING_H_
