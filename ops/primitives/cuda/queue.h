#ifndef LOCKSTEP_OPS_PRIMITIVES_CUDA_QUEUE_H_
#define LOCKSTEP_OPS_PRIMITIVES_CUDA_QUEUE_H_

#include <cuda_runtime_api.h>

#include "ops/device/cuda/check.h"
#include "ops/device/stream.h"

namespace lockstep::cuda {

struct Queue {
  cudaStream_t stream;
};

template <typename Kernel>
void Enter(StreamHandle stream, const Kernel& kernel) {
  Run(Queue{static_cast<cudaStream_t>(stream)}, kernel);
}

}  // namespace lockstep::cuda

#endif  // LOCKSTEP_OPS_PRIMITIVES_CUDA_QUEUE_H_
