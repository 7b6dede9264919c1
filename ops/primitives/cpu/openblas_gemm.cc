#include <cblas.h>

#include <algorithm>
#include <limits>

#include "ops/base/error.h"
#include "ops/primitives/primitives.h"

namespace lockstep::cpu {

void Run(const kernels::Gemm<double>& k) {
  if (std::max({k.m, k.n, k.k, k.a_pitch, k.b_pitch, k.c_pitch}) >
      std::numeric_limits<blasint>::max()) {
    throw BadInput("MatMul: a float64 matrix has at most 2^31 - 1 rows and columns");
  }
  const auto narrow = [](int64_t size) { return static_cast<blasint>(size); };
  for (int64_t i = 0; i < k.batch; ++i) {
    cblas_dgemm(CblasRowMajor, k.transpose_a ? CblasTrans : CblasNoTrans,
                k.transpose_b ? CblasTrans : CblasNoTrans, narrow(k.m), narrow(k.n), narrow(k.k), 1,
                k.a + i * k.a_stride(), narrow(k.a_pitch), k.b + i * k.b_stride(),
                narrow(k.b_pitch), k.beta, k.c + i * k.c_stride(), narrow(k.c_pitch));
  }
}

}  // namespace lockstep::cpu
