#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nccl.h>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "launcher/doctor/inventory.h"
#include "ops/device/device.h"

namespace lockstep {
namespace {

// Reads a library's version through its GetProperty call, which needs no handle.
template <typename Status>
std::string VersionFrom(Status (*get_property)(libraryPropertyType, int*)) {
  std::vector<int> parts;
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    if (get_property(part, &parts.emplace_back()) != Status{}) return "";
  }
  return parts.front() == 0 ? "" : absl::StrJoin(parts, ".");
}

std::string CudaVersion(int number) {
  return number == 0 ? "" : absl::StrFormat("%d.%d", number / 1000, number % 1000 / 10);
}

// A driver serves if it supports the runtime's major version of CUDA, or a later one.
Finding FindDriver(int version) {
  constexpr int kMajor = CUDART_VERSION / 1000;
  const std::string install =
      absl::StrFormat("Install NVIDIA's driver, version %d or later", kMajor == 12 ? 525 : 580);
  Finding driver = {"CUDA driver", CudaVersion(version), install + "."};
  if (version != 0 && version / 1000 < kMajor) {
    driver.warning = absl::StrFormat(
        "the driver is too old for CUDA %d. %s, or build Lockstep on this host.", kMajor, install);
  }
  return driver;
}

}  // namespace

std::vector<Finding> FindNvidiaParts() {
  int driver = 0;
  int runtime = 0;
  int nccl = 0;
  cudaDriverGetVersion(&driver);
  // Without a driver cudaRuntimeGetVersion fails, but the header has the same major version.
  if (cudaRuntimeGetVersion(&runtime) != cudaSuccess) runtime = CUDART_VERSION;
  ncclGetVersion(&nccl);
  std::vector<Finding> parts = {
      FindDriver(driver),
      {"CUDA runtime", CudaVersion(runtime)},
      {"cuBLAS", VersionFrom(cublasGetProperty)},
      {"cuDNN", VersionFrom(cudnnGetProperty)},
      {"cuSOLVER", VersionFrom(cusolverGetProperty)},
      {"cuSPARSE", VersionFrom(cusparseGetProperty)},
      {"NCCL", absl::StrFormat("%d.%d.%d", nccl / 10000, nccl / 100 % 100, nccl % 100)}};

  for (int gpu = 0; gpu < GpuCount(); ++gpu) {
    cudaDeviceProp about{};
    cudaGetDeviceProperties(&about, gpu);
    parts.push_back({absl::StrFormat("GPU %d", gpu),
                     absl::StrFormat("%s, compute capability %d.%d, %d GiB", about.name,
                                     about.major, about.minor, about.totalGlobalMem >> 30)});
  }
  if (GpuCount() == 0) {
    parts.push_back({"GPU", "",
                     absl::StrFormat("No GPU is usable: %s. Check nvidia-smi and "
                                     "CUDA_VISIBLE_DEVICES.",
                                     WhyNoGpu())});
  }
  return parts;
}

}  // namespace lockstep
