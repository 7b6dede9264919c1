#include <cublas_v2.h>

#include <memory>
#include <type_traits>

#include "ops/base/error.h"
#include "ops/device/cuda/library_memory.h"
#include "ops/device/precision_scope.h"
#include "ops/primitives/cuda/queue.h"
#include "ops/primitives/primitives.h"

namespace lockstep::cuda {
namespace {

void CheckCublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Failure("cuBLAS failed: ", cublasGetStatusString(status));
}

struct CublasHandle {
  cublasHandle_t handle;
  std::shared_ptr<std::byte>* workspace;
};

cublasHandle_t HandleFor(Queue queue) {
  // Without a workspace, cuBLAS would add allocations to a captured graph. The size is NVIDIA's
  // advice for Hopper.
  constexpr size_t kWorkspaceBytes = size_t{32} << 20;
  CublasHandle& own = HandleOfThread<CublasHandle>();
  if (own.workspace == nullptr) {
    // The workspace lasts as long as the process, so no graph's arena may own it.
    const ArenaScope outside(nullptr);
    own.workspace = new std::shared_ptr(Allocate(Device::kCuda, kWorkspaceBytes));
  }
  if (own.handle == nullptr)
    CheckCublas(RetryAfterReleasingPool([&] { return cublasCreate(&own.handle); }));
  // The stream is set first, because setting it resets the workspace.
  CheckCublas(cublasSetStream(own.handle, queue.stream));
  CheckCublas(cublasSetWorkspace(own.handle, own.workspace->get(), kWorkspaceBytes));
  return own.handle;
}

cublasComputeType_t ComputeTypeForFloats() {
  constexpr cublasComputeType_t kByPrecision[] = {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32,
                                                  CUBLAS_COMPUTE_32F_FAST_16BF};
  return kByPrecision[static_cast<int>(internal::CurrentPrecision())];
}

}  // namespace

// cuBLAS is column-major, so this computes c' = op(b)' op(a)'.
template <typename T>
void Run(Queue queue, const kernels::Gemm<T>& k) {
  constexpr bool kIsFloat = std::is_same_v<T, float>;
  constexpr cudaDataType kType = kIsFloat ? CUDA_R_32F : CUDA_R_64F;
  const T one = 1;
  CheckCublas(cublasGemmStridedBatchedEx_64(
      HandleFor(queue), k.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
      k.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, k.n, k.m, k.k, &one, k.b, kType, k.b_pitch,
      k.b_stride(), k.a, kType, k.a_pitch, k.a_stride(), &k.beta, k.c, kType, k.c_pitch,
      k.c_stride(), k.batch, kIsFloat ? ComputeTypeForFloats() : CUBLAS_COMPUTE_64F,
      CUBLAS_GEMM_DEFAULT));
}

template void Enter(StreamHandle, const kernels::Gemm<float>&);
template void Enter(StreamHandle, const kernels::Gemm<double>&);

}  // namespace lockstep::cuda
