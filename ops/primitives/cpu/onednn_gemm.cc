#include <oneapi/dnnl/dnnl.h>

#include "ops/engine/error.h"
#include "ops/primitives/primitives.h"

namespace lockstep::cpu {

void Run(const kernels::Gemm<float>& k) {
  for (int64_t i = 0; i < k.batch; ++i) {
    const dnnl_status_t status =
        dnnl_sgemm(k.transpose_a ? 'T' : 'N', k.transpose_b ? 'T' : 'N', k.m, k.n, k.k, 1,
                   k.a + i * k.m * k.k, k.transpose_a ? k.m : k.k, k.b + i * k.k * k.n,
                   k.transpose_b ? k.k : k.n, k.beta, k.c + i * k.m * k.n, k.n);
    if (status != dnnl_success) {
      throw Failure("oneDNN failed to multiply matrices, with status ", static_cast<int>(status));
    }
  }
}

}  // namespace lockstep::cpu
