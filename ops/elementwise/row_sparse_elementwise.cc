#include "ops/broadcast/strides.h"
#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/sparse_elementwise.h"
#include "ops/pattern/row_sets.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

using internal::ValuesOf;
using internal::WithValues;

Tensor BothRowSparse(std::string_view op, DenseBinary dense, ZeroRules zeros, const Tensor& a,
                     const Tensor& b) {
  if (a.shape() != b.shape())
    throw BadInput(op, ": row-sparse shapes ", a.shape(), " and ", b.shape(), " differ");
  if (a.state().rows == b.state().rows) return WithValues(a, dense(ValuesOf(a), ValuesOf(b)));
  const SharedRowSet rows =
      zeros.first && zeros.second ? IntersectionOfRows(a, b) : UnionOfRows(a, b);
  const Tensor of_a = MoveRows(ValuesOf(a), a.state().rows, rows);
  const Tensor of_b = MoveRows(ValuesOf(b), b.state().rows, rows);
  return internal::MakeRowSparse(a.shape(), rows, dense(of_a, of_b));
}

// The part of a dense operand that meets the stored rows of `sparse`.
Tensor AtStoredRows(const Tensor& operand, const Tensor& sparse) {
  const SharedRowSet& rows = sparse.state().rows;
  if (operand.rank() == 2 && operand.size(0) != 1) return PickRows(operand, rows);
  if (!operand.requires_gradient()) return operand;
  // Its gradient is a sum over rows, which must leave out the spare ones.
  return ZeroSpareRows(BroadcastTo(operand, {rows->capacity(), operand.elements()}), rows);
}

}  // namespace

Tensor ApplyWithRowSparse(std::string_view op, DenseBinary dense, ZeroRules zeros, const Tensor& a,
                          const Tensor& b) {
  RequireAlike(op, a, b);
  if (a.storage() == b.storage()) return BothRowSparse(op, dense, zeros, a, b);

  const bool sparse_is_first = a.storage() == Storage::kRowSparse;
  const Tensor& sparse = sparse_is_first ? a : b;
  const Tensor& other = sparse_is_first ? b : a;
  if (BroadcastShapes(op, a.shape(), b.shape()) != sparse.shape()) {
    throw BadInput(op, ": shape ", other.shape(), " is larger than the row-sparse operand's ",
                   sparse.shape(), ", which does not broadcast");
  }
  const bool stays_sparse = sparse_is_first ? zeros.first : zeros.second;
  if (!stays_sparse && other.shape() != sparse.shape()) {
    throw BadInput(op, ": an operand of shape ", other.shape(), " would make the whole of ",
                   sparse.Describe(), " dense; see ToDense");
  }
  const auto apply = [&](const Tensor& of_sparse, const Tensor& of_other) {
    return sparse_is_first ? dense(of_sparse, of_other) : dense(of_other, of_sparse);
  };
  const Tensor at_rows = apply(ValuesOf(sparse), AtStoredRows(other, sparse));
  if (stays_sparse) return WithValues(sparse, at_rows);
  return OverwriteRows(apply(ScalarLike(other, 0), other), sparse.state().rows, at_rows);
}

}  // namespace lockstep
