#include <oneapi/dnnl/dnnl.h>

#include "ops/engine/error.h"
#include "ops/primitives/primitives.h"

namespace lockstep::cpu {

void Run(const kernels::Gemm<float>& k) {
  for (int64_t i = 0; i < k.batch; ++i) {
    const dnnl_status_t status =
        dnnl_sgemm(k.transpose_a ? 'T' : 'N', k.transpose_b ? 'T' : 'N', k.m, k.n, k.k, 1,
                   k.a + i * k.a_stride(), k.a_pitch, k.b + i * k.b_stride(), k.b_pitch, k.beta,
                   k.c + i * k.c_stride(), k.c_pitch);
    if (status != dnnl_success) {
      throw Failure("oneDNN failed to multiply matrices, with status ", static_cast<int>(status));
    }
  }
}

}  // namespace lockstep::cpu
