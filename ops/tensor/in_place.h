// In-place writes to dense tensors, for the engine's own use. The autograd tape does not see them.

#ifndef LOCKSTEP_OPS_TENSOR_IN_PLACE_H_
#define LOCKSTEP_OPS_TENSOR_IN_PLACE_H_

#include <span>

#include "ops/tensor/tensor.h"

namespace lockstep {

void Fill(const Tensor& tensor, double value);

// total += term, for floating tensors of one shape.
void AddInto(const Tensor& total, const Tensor& term);

// Copies each of `from` into the matching tensor of `to`, several in one launch. All are on one
// device. A destination may be larger than its source, and its remainder is then set to zero.
void CopyAll(std::span<const Tensor> to, std::span<const Tensor> from);

// Copies `from` into `to`, converting each element as static_cast does.
void ConvertInto(const Tensor& to, const Tensor& from);
Tensor Converted(const Tensor& tensor, DType dtype);

// The int64 vector 0, 1, ..., count - 1.
Tensor Iota(int64_t count, Device device);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_TENSOR_IN_PLACE_H_
