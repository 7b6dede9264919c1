#ifndef LOCKSTEP_OPS_DEVICE_CUDA_CHECK_H_
#define LOCKSTEP_OPS_DEVICE_CUDA_CHECK_H_

#include <cuda_runtime_api.h>

namespace lockstep::cuda {

// Throws an Error that names `action` unless `result` is success.
void Check(cudaError_t result, const char* action);

}  // namespace lockstep::cuda

#endif  // LOCKSTEP_OPS_DEVICE_CUDA_CHECK_H_
