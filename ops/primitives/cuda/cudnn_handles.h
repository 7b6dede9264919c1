#ifndef LOCKSTEP_OPS_PRIMITIVES_CUDA_CUDNN_HANDLES_H_
#define LOCKSTEP_OPS_PRIMITIVES_CUDA_CUDNN_HANDLES_H_

#include <cudnn.h>

#include <limits>
#include <memory>

#include "ops/base/error.h"
#include "ops/device/cuda/library_memory.h"
#include "ops/device/stream.h"

namespace lockstep::cudnn {

inline void Check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) throw Failure("cuDNN failed: ", cudnnGetErrorString(status));
}

// This thread's cuDNN handle, set to the current stream.
inline cudnnHandle_t Handle() {
  const auto stream = static_cast<cudaStream_t>(CurrentStream(Device::kCuda));
  cudnnHandle_t& handle = cuda::HandleOfThread<cudnnHandle_t>();
  if (handle == nullptr) Check(cuda::RetryAfterReleasingPool([&] { return cudnnCreate(&handle); }));
  Check(cudnnSetStream(handle, stream));
  return handle;
}

template <typename Struct>
using Descriptor = std::unique_ptr<Struct, cudnnStatus_t (*)(Struct*)>;

template <typename Struct>
Descriptor<Struct> Create(cudnnStatus_t (*create)(Struct**), cudnnStatus_t (*destroy)(Struct*)) {
  Struct* descriptor = nullptr;
  Check(create(&descriptor));
  return {descriptor, destroy};
}

inline Descriptor<cudnnTensorStruct> NewTensorDescriptor() {
  return Create(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
}

inline int Narrow(int64_t size) {
  if (size > std::numeric_limits<int>::max())
    throw BadInput("cuDNN takes sizes below 2^31, not ", size);
  return static_cast<int>(size);
}

}  // namespace lockstep::cudnn

#endif  // LOCKSTEP_OPS_PRIMITIVES_CUDA_CUDNN_HANDLES_H_
