#include "ops/engine/allocator.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <vector>

#include "ops/engine/backend.h"
#include "ops/engine/error.h"

namespace lockstep {
namespace {

constexpr size_t kSmallestBlock = 256;
constexpr size_t kLargestStep = size_t{2} << 20;

// Four sizes to each doubling, so that batches of slightly different sizes share blocks. Steps stop
// growing at 2 MiB, so that a table wastes no more than that.
size_t BlockSize(size_t bytes) {
  const size_t step = std::clamp(std::bit_floor(bytes) / 4, kSmallestBlock, kLargestStep);
  return (std::max<size_t>(bytes, 1) + step - 1) / step * step;
}

class Pool {
 public:
  explicit Pool(Device device) : device_(device) {}

  std::shared_ptr<std::byte> Allocate(size_t bytes) {
    const Block block = Take(BlockSize(bytes));
    return {block.memory, [this, block](std::byte* /*memory*/) { Return(block); }};
  }

  PoolStatistics statistics() {
    const std::scoped_lock lock(mutex_);
    return statistics_;
  }

 private:
  struct Block {
    std::byte* memory;
    size_t size;
  };

  Block Take(size_t size) {
    const std::scoped_lock lock(mutex_);
    Block block = TakeCached(size);
    if (block.memory == nullptr) block = TakeNew(size);
    statistics_.bytes_in_use += block.size;
    return block;
  }

  // The block freed last, which is likeliest to be in the processor's cache, among those that fit
  // with at most a quarter to spare.
  Block TakeCached(size_t size) {
    for (auto it = cached_.lower_bound(size); it != cached_.end(); ++it) {
      auto& [block_size, blocks] = *it;
      if (block_size > size + size / 4) break;
      if (blocks.empty()) continue;
      const Block block{blocks.back(), block_size};
      blocks.pop_back();
      statistics_.bytes_cached -= block_size;
      return block;
    }
    return {nullptr, 0};
  }

  Block TakeNew(size_t size) {
    Backend& backend = BackendOf(device_);
    void* memory = backend.Allocate(size);
    if (memory == nullptr) {
      ReleaseCache(backend);
      memory = backend.Allocate(size);
    }
    if (memory == nullptr) {
      throw Error(absl::ResourceExhaustedError(
          absl::StrCat("out of ", NameOf(device_), " memory: asked for ", size >> 20, " MiB with ",
                       statistics_.bytes_in_use >> 20, " MiB in use")));
    }
    ++statistics_.device_allocations;
    return {static_cast<std::byte*>(memory), size};
  }

  void Return(Block block) {
    const std::scoped_lock lock(mutex_);
    cached_[block.size].push_back(block.memory);
    statistics_.bytes_in_use -= block.size;
    statistics_.bytes_cached += block.size;
  }

  void ReleaseCache(Backend& backend) {
    for (const auto& [size, blocks] : cached_) {
      for (std::byte* memory : blocks) backend.Free(memory);
    }
    cached_.clear();
    statistics_.bytes_cached = 0;
  }

  const Device device_;
  std::mutex mutex_;
  std::map<size_t, std::vector<std::byte*>> cached_;
  PoolStatistics statistics_;
};

// Never destroyed, because static tensors may outlive any destructor.
Pool& PoolOf(Device device) {
  static auto* const cpu = new Pool(Device::kCpu);
  static auto* const cuda = new Pool(Device::kCuda);
  return device == Device::kCpu ? *cpu : *cuda;
}

}  // namespace

std::shared_ptr<std::byte> Allocate(Device device, size_t bytes) {
  return PoolOf(device).Allocate(bytes);
}

std::shared_ptr<std::byte> AllocatePinned(Device device, size_t bytes) {
  Backend& backend = BackendOf(device);
  void* memory = backend.AllocatePinned(BlockSize(bytes));
  if (memory == nullptr) throw Failure("could not pin ", bytes >> 20, " MiB of host memory");
  return {static_cast<std::byte*>(memory), [&backend](std::byte* p) { backend.FreePinned(p); }};
}

PoolStatistics StatisticsOfPool(Device device) { return PoolOf(device).statistics(); }

}  // namespace lockstep
