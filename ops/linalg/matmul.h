#ifndef LOCKSTEP_OPS_LINALG_MATMUL_H_
#define LOCKSTEP_OPS_LINALG_MATMUL_H_

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// a [..., m, k] times b, which is [k, n] or has the same leading axes as a.
// One of two matrices may be CSR. If that is `a`, then b is a table, and its gradient is
// row-sparse.
Tensor MatMul(const Tensor& a, const Tensor& b);

// x [..., in] times the transpose of weight [out, in], plus bias [out]: PyTorch's `linear`, fused.
// The weight may be CSR.
Tensor Affine(const Tensor& x, const Tensor& weight, const Tensor& bias);

// Relu(Affine(x, weight, bias)), with no tensor between the two.
Tensor AffineRelu(const Tensor& x, const Tensor& weight, const Tensor& bias);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_LINALG_MATMUL_H_
