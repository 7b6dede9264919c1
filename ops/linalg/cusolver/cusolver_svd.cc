#include <cusolverDn.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "ops/device/cuda/library_memory.h"
#include "ops/linalg/svd_solver.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

// The most rows or columns that cuSOLVER's batched SVD takes.
constexpr int kLargestBatched = 32;

void Check(cusolverStatus_t status) {
  if (status != CUSOLVER_STATUS_SUCCESS)
    throw Failure("cuSOLVER failed with status ", static_cast<int>(status));
}

// This thread's cuSOLVER handle, set to the current stream.
cusolverDnHandle_t Handle() {
  const auto stream = static_cast<cudaStream_t>(CurrentStream(Device::kCuda));
  cusolverDnHandle_t& handle = cuda::HandleOfThread<cusolverDnHandle_t>();
  if (handle == nullptr)
    Check(cuda::RetryAfterReleasingPool([&] { return cusolverDnCreate(&handle); }));
  Check(cusolverDnSetStream(handle, stream));
  return handle;
}

}  // namespace

WideSvd SolveWithCusolver(const Tensor& wide, bool with_vectors) {
  const int64_t batch = wide.size(0);
  const auto k = static_cast<int>(wide.size(1));
  const auto length = static_cast<int>(wide.size(2));
  const bool batched = length <= kLargestBatched;
  const cusolverEigMode_t job =
      with_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
  gesvdjInfo_t settings = nullptr;
  Check(cusolverDnCreateGesvdjInfo(&settings));
  const std::unique_ptr<gesvdjInfo, decltype(&cusolverDnDestroyGesvdjInfo)> owner(
      settings, cusolverDnDestroyGesvdjInfo);

  const Tensor s = Tensor::Empty({batch, k}, wide.options());
  // cuSOLVER's batched SVD always computes full, square factors.
  const Tensor long_vectors = Tensor::Empty({batch, batched ? length : k, length}, wide.options());
  const Tensor short_vectors = Tensor::Empty({batch, k, k}, wide.options());
  const Tensor infos = Tensor::Zeros({batch}, {DType::kInt32, Device::kCuda});
  WithFloatingType(wide.dtype(), [&]<typename T>() {
    // Passes a routine what comes before the matrices, the matrices from number i on, and the rest.
    const auto call = [&](auto routine, auto first, int64_t i, auto... rest) {
      const auto matrices =
          std::tuple(length, k, wide.data<T>() + i * k * length, length, s.data<T>() + i * k,
                     long_vectors.data<T>() + i * long_vectors.size(1) * length, length,
                     short_vectors.data<T>() + i * k * k, k);
      Check(std::apply(routine,
                       std::tuple_cat(std::tuple(Handle()), first, matrices, std::tuple(rest...))));
    };
    int size = 0;
    if (batched) {
      const auto count = static_cast<int>(batch);
      call(ByType<T>(cusolverDnSgesvdjBatched_bufferSize, cusolverDnDgesvdjBatched_bufferSize),
           std::tuple(job), 0, &size, settings, count);
      const Tensor work = Tensor::Empty({size}, wide.options());
      call(ByType<T>(cusolverDnSgesvdjBatched, cusolverDnDgesvdjBatched), std::tuple(job), 0,
           work.data<T>(), size, infos.data<int32_t>(), settings, count);
      return;
    }
    const auto thin = std::tuple(job, 1);
    call(ByType<T>(cusolverDnSgesvdj_bufferSize, cusolverDnDgesvdj_bufferSize), thin, 0, &size,
         settings);
    const Tensor work = Tensor::Empty({size}, wide.options());
    for (int64_t i = 0; i < batch; ++i)
      call(ByType<T>(cusolverDnSgesvdj, cusolverDnDgesvdj), thin, i, work.data<T>(), size,
           infos.data<int32_t>() + i, settings);
  });

  WideSvd svd{.s = s};
  const std::vector<int32_t> outcomes = infos.ToVector<int32_t>();
  const auto failed = std::ranges::find_if(outcomes, [](int32_t info) { return info != 0; });
  if (failed != outcomes.end()) svd.failed = failed - outcomes.begin();
  if (with_vectors) {
    // Unlike LAPACK, cuSOLVER does not transpose its second factor.
    svd.u = Transpose(short_vectors);
    svd.vt = Slice(long_vectors, 1, 0, k);
  }
  return svd;
}

}  // namespace lockstep
