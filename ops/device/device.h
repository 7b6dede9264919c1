#ifndef LOCKSTEP_OPS_DEVICE_DEVICE_H_
#define LOCKSTEP_OPS_DEVICE_DEVICE_H_

#include <cstdint>

namespace [[gnu::visibility("default")]] lockstep {

// Where a tensor lives. A process uses at most one GPU, so a device has no index.
enum class Device : uint8_t { kCpu, kCuda };

constexpr const char* NameOf(Device device) { return device == Device::kCpu ? "cpu" : "cuda"; }

// The number of GPUs that this process can use: 0 in a CPU build or without a driver.
int GpuCount();

// The reason why GpuCount is 0, as a clause for the end of an error message.
const char* WhyNoGpu();

// Makes GPU `index` the one that Device::kCuda means. Call it before any tensor is put there. Later
// calls change nothing, since the process's streams and cached memory belong to the first GPU.
void SelectGpu(int index);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_DEVICE_H_
