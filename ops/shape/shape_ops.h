// Operators that rearrange dense tensors of any type. Only Reshape, Unsqueeze and Unstack share
// memory.

#ifndef LOCKSTEP_OPS_SHAPE_SHAPE_OPS_H_
#define LOCKSTEP_OPS_SHAPE_SHAPE_OPS_H_

#include <cstdint>
#include <vector>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

Tensor Reshape(const Tensor& x, const Shape& shape);

// Adds an axis of size 1, which becomes number `axis`.
Tensor Unsqueeze(const Tensor& x, int axis);

// Axis i of the result is axis `order[i]` of x.
Tensor Permute(const Tensor& x, const std::vector<int>& order);

// Swaps two axes, by default the last two. It also takes CSR.
Tensor Transpose(const Tensor& x, int first_axis = -2, int second_axis = -1);

// Repeats x by NumPy's rule.
Tensor BroadcastTo(const Tensor& x, const Shape& shape);

// Positions [begin, end) of one axis, or those rows of a CSR matrix.
Tensor Slice(const Tensor& x, int axis, int64_t begin, int64_t end);

Tensor Concatenate(const std::vector<Tensor>& parts, int axis = 0);

// Joins tensors of one shape along a new axis.
Tensor Stack(const std::vector<Tensor>& parts, int axis = 0);
// The rows of x, each without axis 0. Unlike a Slice for each, its backward costs one pass over x.
std::vector<Tensor> Unstack(const Tensor& x);

// Gradients flow between floating types. Conversion to an integer truncates. CSR stays floating.
Tensor Cast(const Tensor& x, DType dtype);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_SHAPE_SHAPE_OPS_H_
