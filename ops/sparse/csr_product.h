#ifndef LOCKSTEP_OPS_SPARSE_CSR_PRODUCT_H_
#define LOCKSTEP_OPS_SPARSE_CSR_PRODUCT_H_

#include <vector>

#include "ops/sparse/sparse_kernels.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {

// MatMul for CSR x [rows, features] and table [features, width].
Tensor CsrTimesTable(const Tensor& x, const Tensor& table);

// CsrTimesTable with Lockstep's own kernel, and with no checks and no gradient.
Tensor SumRowsOfBags(const Tensor& x, const Tensor& rows);

// Writes Lookup(table, ids) to `rows`, for a vector of ids. It has no gradient.
void LookUpInto(const Tensor& rows, const Tensor& table, const Tensor& ids, Count count);

// The transpose of CSR x, times dy: the row-sparse gradient of CsrTimesTable's table. It leaves out
// the entries whose column is negative.
Tensor TransposeTimes(const Tensor& x, const Tensor& dy);

// The row-sparse gradients of Factorize's two tables. An undefined `pooled` or `d_pooled` is zero.
std::vector<Tensor> FactorizeGradients(const Tensor& x, const Tensor& factors, const Tensor& pooled,
                                       const Tensor& d_scores, const Tensor& d_pooled);

template <typename T>
kernels::Csr<T> ViewOfCsr(const Tensor& x) {
  const internal::TensorState& state = x.state();
  return {.offsets = state.csr->offsets.data<int64_t>(),
          .columns = IndicesOf(state.csr->columns),
          .values = state.values.data<T>(),
          .rows = x.size(0),
          .capacity = state.values.elements()};
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_SPARSE_CSR_PRODUCT_H_
