#include <oneapi/dnnl/dnnl.h>

#include <atomic>

#include "ops/engine/error.h"
#include "ops/primitives/cpu/threads.h"
#include "ops/primitives/primitives.h"

namespace lockstep::cpu {

void Run(const kernels::Gemm<float>& k) {
  std::atomic<dnnl_status_t> failure = dnnl_success;
  // Threads share out a large batch. Otherwise oneDNN shares out each product.
  const int threads =
      k.batch >= int64_t{4} * omp_get_max_threads() ? ThreadsFor(k.batch * k.m * k.n * k.k) : 1;
  ForEachShare(k.batch, threads, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const dnnl_status_t status =
          dnnl_sgemm(k.transpose_a ? 'T' : 'N', k.transpose_b ? 'T' : 'N', k.m, k.n, k.k, 1,
                     k.a + i * k.a_stride(), k.a_pitch, k.b + i * k.b_stride(), k.b_pitch, k.beta,
                     k.c + i * k.c_stride(), k.c_pitch);
      if (status != dnnl_success) failure = status;
    }
  });
  if (failure != dnnl_success)
    throw Failure("oneDNN failed to multiply matrices, with status ",
                  static_cast<int>(failure.load()));
}

}  // namespace lockstep::cpu
