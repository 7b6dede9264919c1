#ifndef LOCKSTEP_OPS_DEVICE_CUDA_EVENT_CLOCK_H_
#define LOCKSTEP_OPS_DEVICE_CUDA_EVENT_CLOCK_H_

#include <memory>

#include "ops/device/backend.h"

namespace lockstep::cuda {

// Makes the GPU's StreamClock. Each mark is a CUDA event and the edge of an NVTX range.
std::unique_ptr<StreamClock> MakeEventClock();

}  // namespace lockstep::cuda

#endif  // LOCKSTEP_OPS_DEVICE_CUDA_EVENT_CLOCK_H_
