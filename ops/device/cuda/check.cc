#include "ops/device/cuda/check.h"

#include "ops/base/error.h"

namespace lockstep::cuda {

void Check(cudaError_t result, const char* action) {
  if (result == cudaErrorNoKernelImageForDevice || result == cudaErrorUnsupportedPtxVersion) {
    int gpu = 0;
    cudaDeviceProp about{};
    cudaGetDevice(&gpu);
    cudaGetDeviceProperties(&about, gpu);
    throw BadInput("this build has no code for the GPU ", about.name, ", of compute capability ",
                   about.major, ".", about.minor,
                   "; build again with LOCKSTEP_CUDA_ARCHS=", about.major, about.minor);
  }
  if (result != cudaSuccess)
    throw Failure("CUDA failed to ", action, ": ", cudaGetErrorString(result));
}

}  // namespace lockstep::cuda
