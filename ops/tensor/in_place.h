// Writes to dense tensors that the tape does not see, for the engine's own bookkeeping.

#ifndef LOCKSTEP_OPS_TENSOR_IN_PLACE_H_
#define LOCKSTEP_OPS_TENSOR_IN_PLACE_H_

#include <span>

#include "ops/tensor/tensor.h"

namespace lockstep {

void Fill(const Tensor& tensor, double value);

// total += term, for floating tensors of one shape.
void AddInto(const Tensor& total, const Tensor& term);

// Copies tensors of one device, several to a launch, each into one that is at least as large. What
// a copy does not fill becomes zero.
void CopyAll(std::span<const Tensor> to, std::span<const Tensor> from);

// Each element as a C++ cast converts it.
void ConvertInto(const Tensor& to, const Tensor& from);
Tensor Converted(const Tensor& tensor, DType dtype);

// The int64 vector 0, 1, ..., count - 1.
Tensor Iota(int64_t count, Device device);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_TENSOR_IN_PLACE_H_
