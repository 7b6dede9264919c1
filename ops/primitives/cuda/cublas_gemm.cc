#include <cublas_v2.h>

#include <type_traits>

#include "ops/engine/error.h"
#include "ops/primitives/cuda/queue.h"
#include "ops/primitives/primitives.h"

namespace lockstep::cuda {
namespace {

void CheckCublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Failure("cuBLAS failed: ", cublasGetStatusString(status));
}

// A handle must not be shared between threads that set its stream.
cublasHandle_t HandleFor(Queue queue) {
  thread_local cublasHandle_t handle = nullptr;
  if (handle == nullptr) CheckCublas(cublasCreate(&handle));
  CheckCublas(cublasSetStream(handle, queue.stream));
  return handle;
}

}  // namespace

// cuBLAS is column-major, so this computes c' = op(b)' op(a)'.
template <typename T>
void Run(Queue queue, const kernels::Gemm<T>& k) {
  const auto multiply = [&](auto routine) {
    const T one = 1;
    CheckCublas(routine(HandleFor(queue), k.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                        k.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, k.n, k.m, k.k, &one, k.b,
                        k.b_pitch, k.b_stride(), k.a, k.a_pitch, k.a_stride(), &k.beta, k.c,
                        k.c_pitch, k.c_stride(), k.batch));
  };
  if constexpr (std::is_same_v<T, float>) {
    multiply(cublasSgemmStridedBatched_64);
  } else {
    multiply(cublasDgemmStridedBatched_64);
  }
}

template void Enter(StreamHandle, const kernels::Gemm<float>&);
template void Enter(StreamHandle, const kernels::Gemm<double>&);

}  // namespace lockstep::cuda
