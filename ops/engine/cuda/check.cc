#include "ops/engine/cuda/check.h"

#include "ops/engine/error.h"

namespace lockstep::cuda {

void Check(cudaError_t result, const char* action) {
  if (result != cudaSuccess)
    throw Failure("CUDA failed to ", action, ": ", cudaGetErrorString(result));
}

}  // namespace lockstep::cuda
