#ifndef LOCKSTEP_OPS_DEVICE_ACTIVITY_H_
#define LOCKSTEP_OPS_DEVICE_ACTIVITY_H_

#include <cstdint>

namespace lockstep {

// Counts of the requests that leave a GPU idle while it waits for the host, summed over all
// threads.
struct Activity {
  // Launches of kernels, copies and CUDA graphs. A kernel of several loops counts once.
  int64_t launches = 0;
  int64_t host_reads = 0;
  // Requests for memory that the caching allocator had to pass on to the device.
  int64_t allocations = 0;

  Activity operator-(const Activity& earlier) const {
    return {launches - earlier.launches, host_reads - earlier.host_reads,
            allocations - earlier.allocations};
  }
};

void CountOne(int64_t Activity::* kind);
Activity ActivitySoFar();

// Marks the scope of a CUDA call that never returns if the GPU hangs: a wait, or a launch into a
// full queue. CUDA spins meanwhile, so the hang detector cannot tell that from work by CPU time.
class GpuCall {
 public:
  GpuCall();
  ~GpuCall();
  GpuCall(const GpuCall&) = delete;
  GpuCall& operator=(const GpuCall&) = delete;

  // How many GpuCalls are in progress, and how many have ended, over all threads.
  static int64_t pending();
  static int64_t finished();
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_ACTIVITY_H_
