#ifndef LOCKSTEP_OPS_LINALG_MATMUL_H_
#define LOCKSTEP_OPS_LINALG_MATMUL_H_

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// a [..., m, k] times b [..., k, n], as torch.matmul: the leading axes broadcast, and a vector
// counts as one row of a or one column of b, whose axis the result then lacks.
// One of two matrices may be CSR. If that is `a`, then b is read as an embedding table, and its
// gradient is row-sparse.
Tensor MatMul(const Tensor& a, const Tensor& b);

// x [..., in] times the transpose of weight [out, in], plus bias [out]: PyTorch's `linear`, fused.
// The weight may be CSR. An undefined bias adds nothing.
Tensor Affine(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

// Relu(Affine(x, weight, bias)), with no tensor between the two.
Tensor AffineRelu(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_LINALG_MATMUL_H_
