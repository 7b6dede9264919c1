#ifndef LOCKSTEP_OPS_DEVICE_DEVICE_H_
#define LOCKSTEP_OPS_DEVICE_DEVICE_H_

#include <cstdint>

namespace [[gnu::visibility("default")]] lockstep {

// A process uses at most one GPU, so a device needs no number.
enum class Device : uint8_t { kCpu, kCuda };

constexpr const char* NameOf(Device device) { return device == Device::kCpu ? "cpu" : "cuda"; }

// The GPUs that this process can use: 0 in a CPU build or without a driver.
int GpuCount();

// Why GpuCount is 0, to end a message with.
const char* WhyNoGpu();

// Makes GPU `index` the one that Device::kCuda means. Call it before any tensor is put there. A
// process keeps its first choice, since its streams and its pool belong to that GPU.
void SelectGpu(int index);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_DEVICE_H_
