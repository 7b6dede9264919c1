#ifndef LOCKSTEP_OPS_DEVICE_ACTIVITY_H_
#define LOCKSTEP_OPS_DEVICE_ACTIVITY_H_

#include <cstdint>

namespace lockstep {

// What the host has asked of devices, on all threads. These are what make a GPU wait.
struct Activity {
  // Of kernels, copies and graphs. A kernel of several loops counts once.
  int64_t launches = 0;
  int64_t host_reads = 0;
  // Requests for memory that the pool could not serve.
  int64_t allocations = 0;

  Activity operator-(const Activity& earlier) const {
    return {launches - earlier.launches, host_reads - earlier.host_reads,
            allocations - earlier.allocations};
  }
};

void CountOne(int64_t Activity::* kind);
Activity ActivitySoFar();

// Marks a call that lasts for ever if the GPU hangs: a wait, or a launch into a full queue. CUDA
// spins meanwhile, so the processor's time cannot tell such a hang from work.
class GpuCall {
 public:
  GpuCall();
  ~GpuCall();
  GpuCall(const GpuCall&) = delete;
  GpuCall& operator=(const GpuCall&) = delete;

  // On all threads.
  static int64_t pending();
  static int64_t finished();
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_ACTIVITY_H_
