// Helpers for NVIDIA's libraries, which allocate device memory outside Lockstep's caching
// allocator.

#ifndef LOCKSTEP_OPS_DEVICE_CUDA_LIBRARY_MEMORY_H_
#define LOCKSTEP_OPS_DEVICE_CUDA_LIBRARY_MEMORY_H_

#include <cuda_runtime_api.h>

#include <mutex>
#include <vector>

#include "ops/device/allocator.h"

namespace lockstep::cuda {

// Calls `make` and returns its status, which is 0 for success. After any failure it frees the
// cached memory and tries once more, because each library reports a full memory in several ways.
template <typename Make>
auto RetryAfterReleasingPool(const Make& make) {
  const auto status = make();
  if (status == decltype(status){}) return status;
  cudaGetLastError();
  ReleaseCachedMemory(Device::kCuda);
  return make();
}

// This thread's own library handle, since threads that set a handle's stream cannot share it. A new
// handle is all zeros. A later thread takes over an ended thread's handle, so they do not pile up.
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
