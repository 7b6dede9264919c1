#ifndef LOCKSTEP_OPS_SPARSE_CSR_PRODUCT_H_
#define LOCKSTEP_OPS_SPARSE_CSR_PRODUCT_H_

#include "ops/sparse/sparse_kernels.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {

// MatMul for CSR x [rows, features] and table [features, width].
Tensor CsrTimesTable(const Tensor& x, const Tensor& table);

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
