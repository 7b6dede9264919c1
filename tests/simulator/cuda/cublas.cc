// Simulates cuBLAS's matrix product with OpenBLAS. Operands are never rounded to TF32 or bfloat16.

#include <cblas.h>
#include <cublas_v2.h>

#include <algorithm>
#include <type_traits>

#include "tests/simulator/cuda/calls.h"
#include "tests/simulator/memory.h"
#include "tests/simulator/settings.h"
#include "tests/simulator/work.h"

// NOLINTNEXTLINE(readability-identifier-naming): cuBLAS's header names it, and leaves it open.
struct cublasContext {
  int device;
  cudaStream_t stream = nullptr;
  lockstep::simulator::Bytes workspace{};
};

namespace lockstep::simulator {
namespace {

// Column-major matrices, `stride` elements apart.
struct Matrices {
  const void* data;
  int64_t rows, columns, pitch, stride;

  bool IsValid() const { return rows >= 0 && columns >= 0 && pitch >= std::max<int64_t>(rows, 1); }
  template <typename T>
  T* At(int64_t i) const {
    return const_cast<T*>(static_cast<const T*>(data)) + i * stride;
  }
  template <typename T>
  Bytes Extent(int64_t batch) const {
    return {data, ((batch - 1) * stride + (columns - 1) * pitch + rows) * sizeof(T)};
  }
};

struct Products {
  bool transpose_a, transpose_b;
  Matrices a, b, c;
  int64_t k, batch;

  template <typename T>
  Work With(T alpha, T beta) const {
    const auto run = [=, *this] {
      const auto narrow = [](int64_t size) { return static_cast<blasint>(size); };
      const auto gemm = std::get<std::is_same_v<T, double>>(std::pair(cblas_sgemm, cblas_dgemm));
      for (int64_t i = 0; i < batch; ++i) {
        gemm(CblasColMajor, transpose_a ? CblasTrans : CblasNoTrans,
             transpose_b ? CblasTrans : CblasNoTrans, narrow(c.rows), narrow(c.columns), narrow(k),
             alpha, a.At<T>(i), narrow(a.pitch), b.At<T>(i), narrow(b.pitch), beta, c.At<T>(i),
             narrow(c.pitch));
      }
    };
    return {.name = "cuBLAS",
            .run = run,
            .touches = {a.Extent<T>(batch), b.Extent<T>(batch), c.Extent<T>(batch)}};
  }
};

cublasStatus_t RefuseProduct(std::string_view cause) {
  Explain(cause);
  return CUBLAS_STATUS_INVALID_VALUE;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

// A handle takes some of the device's memory, so creating one fails on a full device.
cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  if (DeviceState() != cudaSuccess) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (AllocateOn(CurrentDevice(), 64 << 10) == nullptr) return CUBLAS_STATUS_ALLOC_FAILED;
  *handle = new cublasContext{CurrentDevice()};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {handle->device, stream};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  handle->workspace = {workspace, bytes};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int64_t m, int64_t n,
    int64_t k, const void* alpha, const void* a, cudaDataType a_type, int64_t a_pitch,
    long long a_stride, const void* b, cudaDataType b_type, int64_t b_pitch, long long b_stride,
    const void* beta, void* c, cudaDataType type, int64_t c_pitch, long long c_stride,
    int64_t batch, cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  const bool ta = op_a != CUBLAS_OP_N;
  const bool tb = op_b != CUBLAS_OP_N;
  const Products products{ta,
                          tb,
                          {a, ta ? k : m, ta ? m : k, a_pitch, a_stride},
                          {b, tb ? n : k, tb ? k : n, b_pitch, b_stride},
                          {c, m, n, c_pitch, c_stride},
                          k,
                          batch};
  if (handle->device != CurrentDevice()) return RefuseProduct("a cuBLAS handle left its device");
  if (handle->workspace.address == nullptr) return RefuseProduct("cuBLAS has no workspace");
  if (!products.a.IsValid() || !products.b.IsValid() || !products.c.IsValid())
    return RefuseProduct("a matrix's pitch is below its rows");
  const bool is_double = type == CUDA_R_64F;
  if (a_type != type || b_type != type || is_double != (compute == CUBLAS_COMPUTE_64F))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  if (m == 0 || n == 0 || batch == 0) return CUBLAS_STATUS_SUCCESS;
  Work work =
      is_double
          ? products.With(*static_cast<const double*>(alpha), *static_cast<const double*>(beta))
          : products.With(*static_cast<const float*>(alpha), *static_cast<const float*>(beta));
  work.touches.push_back(handle->workspace);
  return Submit(handle->stream, std::move(work)) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                                : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t cublasGetProperty(libraryPropertyType part, int* value) {
  constexpr int kVersion[] = {CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH};
  *value = kVersion[part];
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_ALLOC_FAILED ? "the resource allocation failed"
                                              : "the function failed to launch on the GPU";
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace lockstep::simulator
