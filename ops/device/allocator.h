#ifndef LOCKSTEP_OPS_DEVICE_ALLOCATOR_H_
#define LOCKSTEP_OPS_DEVICE_ALLOCATOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "ops/device/device.h"

namespace lockstep {

// Uninitialised memory from the device's caching pool, aligned to 64 bytes. It returns to the pool
// with its last owner, and is reused in the compute stream's order. Thread-safe. With
// LOCKSTEP_MEMORY_POOL=0 it has its exact size, and goes straight back to the device.
std::shared_ptr<std::byte> Allocate(Device device, size_t bytes);

// Host memory that `device` copies to and from directly. It is not pooled, so keep it.
std::shared_ptr<std::byte> AllocatePinned(Device device, size_t bytes);

// Gives the device back what the pool holds unused.
void ReleaseCachedMemory(Device device);

// Memory that recordings go on using after their tensors have gone. It reuses its blocks, so
// recordings that share one must run one at a time, and each may overwrite what another left.
class Arena;
std::shared_ptr<Arena> MakeArena(Device device);

// While it lives, this thread's memory on the arena's device comes from there.
class ArenaScope {
 public:
  explicit ArenaScope(std::shared_ptr<Arena> arena);
  ~ArenaScope();
  ArenaScope(const ArenaScope&) = delete;
  ArenaScope& operator=(const ArenaScope&) = delete;

 private:
  std::shared_ptr<Arena> previous_;
};

struct PoolStatistics {
  size_t bytes_in_use = 0;
  size_t bytes_cached = 0;
};

PoolStatistics StatisticsOfPool(Device device);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_ALLOCATOR_H_
