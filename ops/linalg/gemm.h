#ifndef LOCKSTEP_OPS_LINALG_GEMM_H_
#define LOCKSTEP_OPS_LINALG_GEMM_H_

#include "ops/tensor/launch_primitive.h"

namespace lockstep {

// A stack of dense matrices, perhaps transposed.
struct Factor {
  Tensor tensor;
  bool transposed = false;

  int64_t rows() const { return tensor.size(transposed ? -1 : -2); }
  int64_t columns() const { return tensor.size(transposed ? -2 : -1); }
};

inline Factor Transposed(const Tensor& tensor) { return {tensor, true}; }

// a times b, for stacks with the same leading axes. It checks nothing, and is not on the tape.
Tensor Product(const Factor& a, const Factor& b);
// Writes that product to `c`, or if `adds`, adds it to what `c` holds.
void ProductInto(const Tensor& c, const Factor& a, const Factor& b, bool adds);

// Rows [first, first + count) of a matrix, or as many as it has. No gradient flows through them.
Tensor BlockOfRows(const Tensor& matrix, int64_t first, int64_t count);

// Starts a product of any sizes, zero included. `beta` is 0 or 1, and c has no gaps if k is 0.
template <typename T>
void LaunchGemm(Device device, const kernels::Gemm<T>& product) {
  const int64_t elements = product.batch * product.m * product.n;
  if (elements == 0) return;
  if (product.k > 0) return LaunchPrimitive(device, product);
  if (product.beta == 0) ZeroBytes(product.c, device, elements * sizeof(T));
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_LINALG_GEMM_H_
