// What CSR operators are built from. An entry's position is its place in the row-major dense
// matrix. An operator works out positions, which carry no gradient, and moves values by the three
// differentiable functions here, so it needs no backward of its own. Positions are int64 vectors,
// and are not checked. A result whose size depends on the data waits for the device.

#ifndef LOCKSTEP_OPS_PATTERN_STRUCTURE_H_
#define LOCKSTEP_OPS_PATTERN_STRUCTURE_H_

#include <cstdint>

#include "ops/tensor/tensor.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {

// The elements of a dense tensor at these positions, as a vector. A negative position gives zero.
Tensor Pick(const Tensor& dense, const Tensor& positions);

// `dense` with `values` at these distinct positions. It is changed in place, so nothing else may
// hold it.
Tensor Overwrite(const Tensor& dense, const Tensor& positions, const Tensor& values);

struct Entries {
  Tensor positions;
  Tensor values;
};

// Sorts entries whose positions are below `limit`, and sums those that share one, in their order.
Entries MergeEntries(const Entries& entries, int64_t limit);

// row * row_stride + column * column_stride, for each entry of a CSR matrix.
Tensor PositionsOf(const Tensor& csr, int64_t row_stride, int64_t column_stride);
inline Tensor PositionsOf(const Tensor& csr) { return PositionsOf(csr, csr.size(1), 1); }

// The CSR matrix that stores these entries, whose positions must ascend.
Tensor CsrOf(const Shape& shape, const Entries& entries);

// The positions that either of two CSR matrices stores.
struct PatternUnion {
  Tensor positions;
  // Where each operand's entries are in `positions`.
  Tensor places_of_a;
  Tensor places_of_b;
};
PatternUnion UnionOf(const Tensor& csr_a, const Tensor& csr_b);

// The rows of a dense floating matrix that hold anything but zeros.
Tensor NonzeroRows(const Tensor& matrix);
// The two steps of NonzeroRows, for a caller that reads the count itself. The first gives, for each
// row and then for the end, how many nonzero rows come before it.
Tensor ScanNonzeroRows(const Tensor& matrix);
Tensor ListScannedRows(const Tensor& scan, int64_t count);

// For each of `needles`, how many of `sorted` are below it.
Tensor LowerBounds(const Tensor& sorted, const Tensor& needles);
// LowerBounds among the stored ids of `rows`, written into `bounds`.
void FindLowerBounds(const Tensor& bounds, const internal::RowSet& rows, const Tensor& needles);

Tensor TransposeCsr(const Tensor& csr);
Tensor SliceCsrRows(const Tensor& csr, int64_t begin, int64_t end);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PATTERN_STRUCTURE_H_
