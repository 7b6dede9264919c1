// For NVIDIA's libraries, which keep device memory of their own outside the pool.

#ifndef LOCKSTEP_OPS_DEVICE_CUDA_LIBRARY_MEMORY_H_
#define LOCKSTEP_OPS_DEVICE_CUDA_LIBRARY_MEMORY_H_

#include <cuda_runtime_api.h>

#include <mutex>
#include <vector>

#include "ops/device/allocator.h"

namespace lockstep::cuda {

// Returns the status of `make`, which is 0 for success. If it fails, the pool gives back what it
// holds unused and it runs once more. Each library reports a full memory in several ways.
template <typename Make>
auto RetryAfterReleasingPool(const Make& make) {
  const auto status = make();
  if (status == decltype(status){}) return status;
  cudaGetLastError();
  ReleaseCachedMemory(Device::kCuda);
  return make();
}

// This thread's own `Handle`, since threads that set a handle's stream cannot share it. It starts
// as zeros. When the thread ends, the next that asks takes it over, so handles do not pile up.
template <typename Handle>
Handle& HandleOfThread() {
  static std::mutex mutex;
  static auto* const spares = new std::vector<Handle>;
  struct Lease {
    Lease() {
      const std::scoped_lock lock(mutex);
      if (spares->empty()) return;
      handle = spares->back();
      spares->pop_back();
    }
    ~Lease() {
      const std::scoped_lock lock(mutex);
      spares->push_back(handle);
    }

    Handle handle{};
  };
  thread_local Lease lease;
  return lease.handle;
}

}  // namespace lockstep::cuda

#endif  // LOCKSTEP_OPS_DEVICE_CUDA_LIBRARY_MEMORY_H_
