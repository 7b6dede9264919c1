// What a Tensor holds. Operators include this; programs do not.

#ifndef LOCKSTEP_OPS_TENSOR_TENSOR_STATE_H_
#define LOCKSTEP_OPS_TENSOR_TENSOR_STATE_H_

#include <cstddef>
#include <memory>
#include <optional>

#include "ops/tensor/tensor.h"

namespace lockstep::internal {

class GradientSlot;
struct DeviceLengths;

// The rows that a row-sparse tensor stores. Gradients of tables read by the same ids share one.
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

// A CSR matrix's entries, column by column.
struct ColumnGroups {
  IdGroups groups;
  Tensor member_rows;  // int64: the row of each of `groups.members`.
};

struct CsrPattern {
  Tensor offsets;  // int64 [rows + 1]; the last is the number of entries.
  Tensor columns;  // int32 or int64 [entries]; ascending in each row.
  // Made by the first backward that needs it, so that all tables read by one batch share a sort.
  mutable std::optional<ColumnGroups> by_column;
};

// A recording has room for batches of several sizes. Rows of `whole` from `count` on are zeros, and
// for CSR so are the entries. Only operators that call Unwrap may use such a tensor: any other that
// asks for its shape or its memory makes the recording fail.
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

  std::shared_ptr<const Padded> padded;
  // In a recording, Batch::lengths holds these in place of values.
  std::shared_ptr<const DeviceLengths> lengths;
};

// Tensor::View for kernels' operands: no gradient flows through it.
Tensor Alias(const Tensor& tensor, const Shape& shape, int64_t offset = 0);

Padded Unwrap(const Tensor& tensor);
Tensor Wrap(const Padded& padded);

// What carries a tensor's gradient: itself, or a CSR matrix's stored values. So the gradient of CSR
// is on its own pattern, and the tape, the reducer and the optimizers treat it as a dense vector.
inline const Tensor& ValuesOf(const Tensor& tensor) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it lives as long as `tensor`.
  return tensor.state().csr ? tensor.state().values : tensor;
}
// Its inverse: `values`, on the pattern of `like` if that is CSR.
Tensor WithValues(const Tensor& like, Tensor values);

// These take their parts on trust.
Tensor MakeCsr(const Shape& shape, Tensor offsets, Tensor columns, Tensor values);
Tensor MakeRowSparse(const Shape& shape, std::shared_ptr<const RowSet> rows, Tensor values);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_TENSOR_TENSOR_STATE_H_
