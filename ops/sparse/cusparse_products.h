// The two CSR products that a GPU leaves to cuSPARSE. Operands are checked, and none is empty.

#ifndef LOCKSTEP_OPS_SPARSE_CUSPARSE_PRODUCTS_H_
#define LOCKSTEP_OPS_SPARSE_CUSPARSE_PRODUCTS_H_

#include "ops/tensor/tensor.h"

namespace lockstep {

// y = csr times dense.
void CusparseProduct(const Tensor& csr, const Tensor& dense, const Tensor& y);

// values = a times the transpose of b, at the entries of `pattern`.
void CusparseSampledProduct(const Tensor& pattern, const Tensor& a, const Tensor& b,
                            const Tensor& values);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_SPARSE_CUSPARSE_PRODUCTS_H_
