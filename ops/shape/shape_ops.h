// Operators that make and rearrange dense tensors of any type. Only the results of Reshape,
// Unsqueeze and Unstack share their input's memory.

#ifndef LOCKSTEP_OPS_SHAPE_SHAPE_OPS_H_
#define LOCKSTEP_OPS_SHAPE_SHAPE_OPS_H_

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "ops/tensor/scalar.h"
#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// The vector begin, begin + step, ... that stops before `end`. By default it starts at 0. Name the
// type along with a device, as in {DType::kInt64, device}, since that of TensorOptions is float32.
// Fractional arguments need a floating type.
Tensor Arange(Scalar end, TensorOptions options = {DType::kInt64});
Tensor Arange(Scalar begin, Scalar end, Scalar step = 1, TensorOptions options = {DType::kInt64});

// The same elements in the same order, in another shape. One of `sizes` may be -1, which stands for
// the size that keeps the number of elements.
Tensor Reshape(const Tensor& x, const Shape& shape);
Tensor Reshape(const Tensor& x, std::vector<int64_t> sizes);
inline Tensor Reshape(const Tensor& x, std::initializer_list<int64_t> sizes) {
  return Reshape(x, std::vector<int64_t>(sizes));
}

// Adds an axis of size 1, which becomes number `axis`.
Tensor Unsqueeze(const Tensor& x, int axis);

// Axis i of the result is axis `order[i]` of x.
Tensor Permute(const Tensor& x, const std::vector<int>& order);

// Swaps two axes, by default the last two. It also takes CSR.
Tensor Transpose(const Tensor& x, int first_axis = -2, int second_axis = -1);

// Repeats x to fill `shape`, by NumPy's broadcasting rule.
Tensor BroadcastTo(const Tensor& x, const Shape& shape);

// Positions [begin, end) of one axis, or those rows of a CSR matrix.
Tensor Slice(const Tensor& x, int axis, int64_t begin, int64_t end);

// Cuts x along an axis into parts of `size`, of which the last may be smaller, as torch.split does.
std::vector<Tensor> Split(const Tensor& x, int64_t size, int axis = 0);
// Cuts x along an axis into parts of these sizes, which must add up to the size of the axis.
std::vector<Tensor> Split(const Tensor& x, const std::vector<int64_t>& sizes, int axis = 0);

// Joins tensors along an axis. They must agree on every other axis.
Tensor Concatenate(const std::vector<Tensor>& parts, int axis = 0);

// Joins tensors of one shape along a new axis.
Tensor Stack(const std::vector<Tensor>& parts, int axis = 0);
// The rows of x, each without axis 0. Unlike a Slice for each, its backward costs one pass over x.
std::vector<Tensor> Unstack(const Tensor& x);

// x in another type. Gradients flow between floating types, and conversion to an integer truncates.
// A sparse matrix can only become another floating type.
Tensor Cast(const Tensor& x, DType dtype);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_SHAPE_SHAPE_OPS_H_
