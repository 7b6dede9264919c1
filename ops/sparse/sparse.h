// The sparse storages, and the operators that read embedding tables.

#ifndef LOCKSTEP_OPS_SPARSE_SPARSE_H_
#define LOCKSTEP_OPS_SPARSE_SPARSE_H_

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// A matrix in compressed sparse row form. Row r holds entries offsets[r] to offsets[r + 1] - 1.
struct CsrParts {
  Tensor offsets;  // int64 [rows + 1], from 0 and never falling.
  Tensor columns;  // int32 or int64 [entries], ascending in each row.
  Tensor values;   // Floating [entries].
};

// A matrix that stores some whole rows; the others are zero. An embedding table's gradient is one.
struct RowSparseParts {
  Tensor ids;     // int64 [stored], ascending.
  Tensor values;  // Floating [stored, columns].
};

// CsrMatrix and RowSparseMatrix make a matrix that shares the parts' memory. They check the
// structure on the host, and say what is wrong. Gradients flow into the values.
Tensor CsrMatrix(const Shape& shape, const CsrParts& parts);
Tensor RowSparseMatrix(const Shape& shape, const RowSparseParts& parts);

// A CSR matrix from its entries, in any order. The values of a repeated row and column are summed.
Tensor CsrFromTriplets(const Shape& shape, const Tensor& rows, const Tensor& columns,
                       const Tensor& values);

// Views of a matrix's parts. PartsOfRowSparse waits for the device, which holds the row count.
CsrParts PartsOfCsr(const Tensor& matrix);
RowSparseParts PartsOfRowSparse(const Tensor& matrix);

// ToDense, ToCsr and ToRowSparse convert from any storage, and return a tensor that needs no change
// as it is. No operator makes a sparse tensor dense unasked. ToCsr leaves zeros out. ToRowSparse
// keeps a dense matrix's rows that are not all zero, and a CSR matrix's that store anything.
Tensor ToDense(const Tensor& x);
Tensor ToCsr(const Tensor& x);
Tensor ToRowSparse(const Tensor& x);

// a [rows, width] times the transpose of b [columns, width], only where CSR `pattern` stores an
// entry.
Tensor SampledProduct(const Tensor& pattern, const Tensor& a, const Tensor& b);

// The rows of table [rows, width] that integer `ids` name, with shape [ids..., width]. The table's
// gradient is row-sparse. An id outside the table throws at the next read by the host, and the
// optimizer skips its updates until then.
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
