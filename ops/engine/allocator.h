#ifndef LOCKSTEP_OPS_ENGINE_ALLOCATOR_H_
#define LOCKSTEP_OPS_ENGINE_ALLOCATOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "ops/engine/device.h"

namespace lockstep {

// Uninitialised memory from the device's caching pool, aligned to 64 bytes. It returns to the pool
// with its last owner, and is reused in the compute stream's order. Thread-safe.
std::shared_ptr<std::byte> Allocate(Device device, size_t bytes);

// Host memory that `device` copies to and from directly. It is not pooled, so keep it.
std::shared_ptr<std::byte> AllocatePinned(Device device, size_t bytes);

struct PoolStatistics {
  size_t bytes_in_use = 0;
  size_t bytes_cached = 0;
  // Requests that the cache could not serve.
  int64_t device_allocations = 0;
};

PoolStatistics StatisticsOfPool(Device device);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_ENGINE_ALLOCATOR_H_
