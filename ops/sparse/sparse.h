// The sparse storages, and the operators that read tables.

#ifndef LOCKSTEP_OPS_SPARSE_SPARSE_H_
#define LOCKSTEP_OPS_SPARSE_SPARSE_H_

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// Row r holds entries offsets[r] to offsets[r + 1] - 1.
struct CsrParts {
  Tensor offsets;  // int64 [rows + 1], from 0 and never falling.
  Tensor columns;  // int32 or int64 [entries], ascending in each row.
  Tensor values;   // Floating [entries].
};

// Whole rows of a matrix; the others are zero. It is the gradient of a table.
struct RowSparseParts {
  Tensor ids;     // int64 [stored], ascending.
  Tensor values;  // Floating [stored, columns].
};

// These share the parts' memory. They check the structure on the host, and say what is wrong.
// Gradients flow into a CSR matrix's values, and never through a row-sparse one.
Tensor CsrMatrix(const Shape& shape, const CsrParts& parts);
Tensor RowSparseMatrix(const Shape& shape, const RowSparseParts& parts);

// From three vectors in any order. The values of a repeated row and column are summed.
Tensor CsrFromTriplets(const Shape& shape, const Tensor& rows, const Tensor& columns,
                       const Tensor& values);

// Views of a matrix's parts. The second waits for the device, which holds the count.
CsrParts PartsOfCsr(const Tensor& matrix);
RowSparseParts PartsOfRowSparse(const Tensor& matrix);

// From any storage; a tensor that has it already is returned as it is. No operator makes a sparse
// tensor dense unasked. ToCsr leaves zeros out. ToRowSparse keeps a dense matrix's rows that are
// not all zero, and a CSR matrix's that store anything.
Tensor ToDense(const Tensor& x);
Tensor ToCsr(const Tensor& x);
Tensor ToRowSparse(const Tensor& x);

// a [rows, width] times the transpose of b [columns, width], only where CSR `pattern` stores an
// entry.
Tensor SampledProduct(const Tensor& pattern, const Tensor& a, const Tensor& b);

// The rows of table [rows, width] that integer `ids` name, with shape [ids..., width]. The table's
// gradient is row-sparse. An id outside the table throws at the next read, and blocks updates.
Tensor Lookup(const Tensor& table, const Tensor& ids);

// x[rows], for a vector of rows and a CSR matrix or dense tensor of any type. For CSR it waits for
// the device.
Tensor TakeRows(const Tensor& x, const Tensor& rows);

struct FactorizationTerms {
  Tensor scores;  // [rows]: xw + Σ(s² - x²V²) / 2, which sums over all pairs of a row's entries.
  Tensor pooled;  // [rows, factors]: s = xV.
};

// A factorization machine's terms for CSR x [rows, features], in one pass over the tables w
// [features, 1] and V [features, factors]. Their gradients are row-sparse.
FactorizationTerms Factorize(const Tensor& x, const Tensor& linear, const Tensor& factors);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_SPARSE_SPARSE_H_
