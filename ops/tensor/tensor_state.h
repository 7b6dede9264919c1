// The internals of a Tensor. Operators include this header; users' programs do not.

#ifndef LOCKSTEP_OPS_TENSOR_TENSOR_STATE_H_
#define LOCKSTEP_OPS_TENSOR_TENSOR_STATE_H_

#include <cstddef>
#include <memory>
#include <optional>

#include "ops/tensor/storage.h"
#include "ops/tensor/tensor.h"

namespace lockstep::internal {

class GradientSlot;
struct DeviceLengths;
struct Shard;

// The ids of the rows that a row-sparse tensor stores. The gradients of embedding tables that are
// read by the same ids share one RowSet.
struct RowSet {
  Tensor ids;    // int64 [capacity]; the first `count` ascend.
  Tensor count;  // int64 scalar, on the device.

  int64_t capacity() const { return ids.size(0); }
};

// A list of ids, grouped by value. Group g has id `rows->ids[g]` and holds the list's positions
// `members[starts[g]]` to `members[starts[g + 1] - 1]`, in ascending order.
struct IdGroups {
  std::shared_ptr<const RowSet> rows;
  Tensor starts;   // int64
  Tensor members;  // int64
};

// A CSR matrix's entries grouped by column, as in its transpose.
struct ColumnGroups {
  IdGroups groups;
  Tensor member_rows;  // int64: the row of each of `groups.members`.
};

struct CsrPattern {
  Tensor offsets;  // int64 [rows + 1]; the last is the number of entries.
  Tensor columns;  // int32 or int64 [entries]; ascending in each row.
  // Cached by the first backward pass that needs it, so that all embedding tables that one batch
  // reads share a single sort.
  mutable std::optional<ColumnGroups> by_column;
};

// A tensor padded to a fixed capacity, so that one captured graph serves batches of several sizes.
// The rows of `whole` from `count` on (for CSR, the entries) are zeros. Only operators that call
// Unwrap may use a padded tensor: any other that asks for its shape or memory fails the capture.
struct Padded {
  Tensor whole;
  Tensor count;  // int64 scalar, on the device. Undefined if nothing is padded.
};

struct TensorState {
  Shape shape;
  TensorOptions options;

  std::shared_ptr<std::byte> memory;  // Dense only.
  Tensor values;                      // CSR: [entries]. Row-sparse: [capacity, columns].
  std::shared_ptr<const CsrPattern> csr;
  std::shared_ptr<const RowSet> rows;

  std::shared_ptr<GradientSlot> slot;  // Null unless a gradient is wanted, and for CSR.

  // Whether it is a weight of a Module, which TrainedParameters may hide from the tape.
  bool is_parameter = false;
  std::shared_ptr<const Padded> padded;
  // During graph capture, the tensor Batch::lengths has no values, and holds this on-device form of
  // the sequence lengths instead.
  std::shared_ptr<const DeviceLengths> lengths;
  // Set in place of `memory` if each rank holds only a part.
  std::shared_ptr<Shard> shard;
};

// Tensor::View for kernels' operands: no gradient flows through it.
Tensor Alias(const Tensor& tensor, const Shape& shape, int64_t offset = 0);

Padded Unwrap(const Tensor& tensor);
Tensor Wrap(const Padded& padded);

// The tensor that carries `tensor`'s gradient: itself, or a sparse matrix's stored values. So such
// a gradient keeps its matrix's pattern, and the tape, the reducer and the optimizers treat it as
// dense.
inline const Tensor& ValuesOf(const Tensor& tensor) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it lives as long as `tensor`.
  return tensor.state().values.defined() ? tensor.state().values : tensor;
}
// The inverse of ValuesOf. If `like` is sparse, returns a matrix with its pattern and `values`,
// and otherwise returns `values`.
Tensor WithValues(const Tensor& like, Tensor values);

// A row-sparse matrix that shares `rows` with others. Its parts are not checked.
Tensor MakeRowSparse(const Shape& shape, std::shared_ptr<const RowSet> rows, Tensor values);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_TENSOR_TENSOR_STATE_H_
