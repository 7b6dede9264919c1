#include <cblas.h>

#include <algorithm>
#include <limits>

#include "ops/engine/error.h"
#include "ops/primitives/primitives.h"

namespace lockstep::cpu {

void Run(const kernels::Gemm<double>& k) {
  if (std::max({k.m, k.n, k.k}) > std::numeric_limits<blasint>::max()) {
    throw BadInput("MatMul: a float64 matrix has at most 2^31 - 1 rows and columns");
  }
  const auto m = static_cast<blasint>(k.m);
  const auto n = static_cast<blasint>(k.n);
  const auto depth = static_cast<blasint>(k.k);
  for (int64_t i = 0; i < k.batch; ++i) {
    cblas_dgemm(CblasRowMajor, k.transpose_a ? CblasTrans : CblasNoTrans,
                k.transpose_b ? CblasTrans : CblasNoTrans, m, n, depth, 1, k.a + i * k.m * k.k,
                k.transpose_a ? m : depth, k.b + i * k.k * k.n, k.transpose_b ? depth : n, k.beta,
                k.c + i * k.m * k.n, n);
  }
}

}  // namespace lockstep::cpu
