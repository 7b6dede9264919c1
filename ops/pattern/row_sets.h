// What row-sparse operators are built from. An operator finds its result's set of rows, and moves
// values by the differentiable functions here, so it needs no backward of its own.
//
// Only the device knows how many rows a set has, so values are [capacity, columns] and nothing here
// waits for the device. The spare rows past the count may hold anything, even NaN, and so may those
// of their gradient: zero them before any sum over rows.

#ifndef LOCKSTEP_OPS_PATTERN_ROW_SETS_H_
#define LOCKSTEP_OPS_PATTERN_ROW_SETS_H_

#include <memory>

#include "ops/tensor/tensor.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {

using SharedRowSet = std::shared_ptr<const internal::RowSet>;

// The rows that either, or both, of two row-sparse matrices of one shape store.
SharedRowSet UnionOfRows(const Tensor& a, const Tensor& b);
SharedRowSet IntersectionOfRows(const Tensor& a, const Tensor& b);

// Values for the set `to`, from those for the set `from`. Rows that `from` lacks are zero.
Tensor MoveRows(const Tensor& values, const SharedRowSet& from, const SharedRowSet& to);

// `values` with zeros in the spare rows, and in the spare rows of their gradient.
inline Tensor ZeroSpareRows(const Tensor& values, const SharedRowSet& rows) {
  return MoveRows(values, rows, rows);
}

// The given `rows` of a dense floating matrix. The matrix gets a row-sparse gradient.
Tensor PickRows(const Tensor& dense, const SharedRowSet& rows);

// The matrix `dense` with `values` in these rows. It is changed in place, so nothing else may hold
// it.
Tensor OverwriteRows(const Tensor& dense, const SharedRowSet& rows, const Tensor& values);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PATTERN_ROW_SETS_H_
