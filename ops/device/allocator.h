#ifndef LOCKSTEP_OPS_DEVICE_ALLOCATOR_H_
#define LOCKSTEP_OPS_DEVICE_ALLOCATOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "ops/device/device.h"

namespace lockstep {

// Returns uninitialised memory, aligned to 64 bytes, from the device's caching allocator (the
// pool). The memory goes back to the pool with its last owner, and is reused in the compute
// stream's order. Thread-safe. LOCKSTEP_MEMORY_POOL=0 turns off caching and the rounding of sizes.
std::shared_ptr<std::byte> Allocate(Device device, size_t bytes);

// Returns pinned host memory for copies to and from `device`. It is not cached, so reuse it.
std::shared_ptr<std::byte> AllocatePinned(Device device, size_t bytes);

// Frees the pool's unused blocks, like torch.cuda.empty_cache().
void ReleaseCachedMemory(Device device);

// A private memory pool for captured graphs, which go on using memory after its tensors have gone.
// Graphs that share an arena share its blocks, so they must run one at a time, and each may
// overwrite what another left.
class Arena;
std::shared_ptr<Arena> MakeArena(Device device);

// While an ArenaScope lives, this thread's allocations on the arena's device come from the arena.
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
