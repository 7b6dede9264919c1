// The parts of tensors, for the layers above the operators. No call checks, copies or waits.

#ifndef LOCKSTEP_OPS_TENSOR_STORAGE_H_
#define LOCKSTEP_OPS_TENSOR_STORAGE_H_

#include <cstddef>
#include <memory>

#include "ops/tensor/tensor.h"

namespace lockstep::internal {

// The dense tensor that holds a tensor's numbers: itself, or a sparse matrix's stored values. Those
// of a row-sparse matrix include its spare capacity.
const Tensor& StoredValues(const Tensor& tensor);

// The pattern of a CSR matrix. For any other tensor, each is undefined.
Tensor CsrOffsets(const Tensor& tensor);
Tensor CsrColumns(const Tensor& tensor);

// The ids of a row-sparse matrix's rows, with spare capacity, and the int64 scalar on the device
// that says how many are in use. For any other tensor, each is undefined.
Tensor RowIds(const Tensor& tensor);
Tensor RowCount(const Tensor& tensor);

// Sparse matrices made of those parts, which are not checked.
Tensor MakeCsr(const Shape& shape, Tensor offsets, Tensor columns, Tensor values);
Tensor MakeRowSparse(const Shape& shape, Tensor ids, Tensor count, Tensor values);

// A dense tensor over memory that is already there. With no memory, it has only a shape and a type.
Tensor TensorOver(std::shared_ptr<std::byte> memory, const Shape& shape, TensorOptions options);

// A dense tensor of any type over part of `buffer`'s memory, which it keeps alive.
Tensor TensorInside(const Tensor& buffer, size_t byte_offset, const Shape& shape, DType dtype);

// For graph capture: `whole`, of which only the first `count` rows or CSR entries are in use.
// `count` is an int64 scalar on the device.
Tensor WithPadding(const Tensor& whole, const Tensor& count);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_TENSOR_STORAGE_H_
