#include "ops/device/allocator.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/base/error.h"
#include "ops/device/activity.h"
#include "ops/device/backend.h"
#include "ops/device/foreign_stream.h"

namespace lockstep {
namespace {

constexpr size_t kSmallestBlock = 256;
constexpr size_t kLargestStep = size_t{2} << 20;

// Rounds a request up to one of four sizes in each doubling, so that batches of slightly different
// sizes share blocks. The rounding is capped at 2 MiB, so that a large tensor wastes no more.
size_t BlockSize(size_t bytes) {
  const size_t step = std::clamp(std::bit_floor(bytes) / 4, kSmallestBlock, kLargestStep);
  return (std::max<size_t>(bytes, 1) + step - 1) / step * step;
}

// LOCKSTEP_MEMORY_POOL=0 gives each tensor an allocation of its own, which a memory checker needs
// to see an overrun or a use after release.
bool IsPoolOff() {
  static const char* const setting = std::getenv("LOCKSTEP_MEMORY_POOL");
  return setting != nullptr && std::string_view(setting) == "0";
}

struct Block {
  std::byte* memory;
  size_t size;
};

class FreeList {
 public:
  // Takes a block that fits `size` with at most a quarter to spare. Of equal blocks it takes the
  // one freed last, which is likeliest to be in the processor's cache.
  std::optional<Block> Take(size_t size) {
    const std::scoped_lock lock(mutex_);
    for (auto it = by_size_.lower_bound(size); it != by_size_.end(); ++it) {
      auto& [block_size, blocks] = *it;
      if (block_size > size + size / 4) break;
      if (blocks.empty()) continue;
      const Block block{blocks.back(), block_size};
      blocks.pop_back();
      bytes_ -= block_size;
      return block;
    }
    return std::nullopt;
  }

  void Add(Block block) {
    const std::scoped_lock lock(mutex_);
    by_size_[block.size].push_back(block.memory);
    bytes_ += block.size;
  }

  template <typename Visit>
  void Drain(const Visit& visit) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [size, blocks] : std::exchange(by_size_, {})) {
      for (std::byte* memory : blocks) visit(Block{memory, size});
    }
    bytes_ = 0;
  }

  size_t bytes() const { return bytes_; }

 private:
  std::mutex mutex_;
  std::map<size_t, std::vector<std::byte*>> by_size_;
  std::atomic<size_t> bytes_ = 0;
};

class Pool {
 public:
  explicit Pool(Device device) : device_(device) {}

  Block Take(size_t size, bool may_be_cached = true) {
    const std::optional<Block> cached = may_be_cached ? cached_.Take(size) : std::nullopt;
    const Block block = cached.has_value() ? *cached : TakeNew(size);
    AllowOnly(block, block.size);
    return block;
  }

  void Return(Block block) {
    AllowOnly(block, 0);
    cached_.Add(block);
    if (IsPoolOff()) ReleaseCache();
  }

  // Poisons all but the first `bytes` of a block. AddressSanitizer would otherwise miss a use of a
  // cached block, or of a block's spare bytes.
  void AllowOnly([[maybe_unused]] Block block, [[maybe_unused]] size_t bytes) const {
#ifdef __SANITIZE_ADDRESS__
    if (device_ != Device::kCpu) return;
    ASAN_UNPOISON_MEMORY_REGION(block.memory, bytes);
    ASAN_POISON_MEMORY_REGION(block.memory + bytes, block.size - bytes);
#endif
  }

  void ReleaseCache() {
    cached_.Drain([&](Block block) {
      AllowOnly(block, block.size);
      BackendOf(device_).Free(block.memory);
      bytes_held_ -= block.size;
    });
  }

  PoolStatistics statistics() const { return {bytes_held_ - cached_.bytes(), cached_.bytes()}; }

 private:
  Block TakeNew(size_t size) {
    Backend& backend = BackendOf(device_);
    void* memory = backend.Allocate(size);
    if (memory == nullptr) {
      ReleaseCache();
      memory = backend.Allocate(size);
    }
    if (memory == nullptr) {
      const auto mebibytes = [](size_t bytes) { return (bytes + (1 << 20) - 1) >> 20; };
      throw Error(absl::ResourceExhaustedError(
          absl::StrCat("out of ", NameOf(device_), " memory: asked for ", mebibytes(size),
                       " MiB, with ", backend.Memory().free >> 20, " MiB free and ",
                       mebibytes(bytes_held_), " MiB in this rank's tensors")));
    }
    CountOne(&Activity::allocations);
    bytes_held_ += size;
    return {static_cast<std::byte*>(memory), size};
  }

  const Device device_;
  FreeList cached_;
  std::atomic<size_t> bytes_held_ = 0;
};

// The pools are never destroyed, because static tensors may outlive any destructor.
Pool& PoolOf(Device device) {
  static auto* const cpu = new Pool(Device::kCpu);
  static auto* const cuda = new Pool(Device::kCuda);
  return device == Device::kCpu ? *cpu : *cuda;
}

thread_local std::shared_ptr<Arena> scoped_arena;

}  // namespace

class Arena {
 public:
  explicit Arena(Device device, bool takes_cached = true)
      : device(device), takes_cached(takes_cached) {}
  ~Arena() {
    unused.Drain([&](Block block) { PoolOf(device).Return(block); });
  }

  const Device device;
  const bool takes_cached;
  FreeList unused;
};

std::shared_ptr<std::byte> Allocate(Device device, size_t bytes) {
  Pool& pool = PoolOf(device);
  const size_t size = IsPoolOff() ? std::max<size_t>(bytes, 1) : BlockSize(bytes);
  if (scoped_arena == nullptr || scoped_arena->device != device) {
    const Block block = pool.Take(size);
    pool.AllowOnly(block, bytes);
    return {block.memory, [&pool, block](std::byte* /*memory*/) { pool.Return(block); }};
  }
  const std::optional<Block> unused = scoped_arena->unused.Take(size);
  const Block block = unused.has_value() ? *unused : pool.Take(size, scoped_arena->takes_cached);
  return {block.memory,
          [arena = scoped_arena, block](std::byte* /*memory*/) { arena->unused.Add(block); }};
}

std::shared_ptr<std::byte> AllocatePinned(Device device, size_t bytes) {
  Backend& backend = BackendOf(device);
  void* memory = backend.AllocatePinned(BlockSize(bytes));
  if (memory == nullptr) throw Failure("could not pin ", bytes >> 20, " MiB of host memory");
  return {static_cast<std::byte*>(memory), [&backend](std::byte* p) { backend.FreePinned(p); }};
}

void ReleaseCachedMemory(Device device) { PoolOf(device).ReleaseCache(); }

std::shared_ptr<Arena> MakeArena(Device device) { return std::make_shared<Arena>(device); }

std::shared_ptr<Arena> MakeArenaOfNewMemory(Device device) {
  return std::make_shared<Arena>(device, /*takes_cached=*/false);
}

ArenaScope::ArenaScope(std::shared_ptr<Arena> arena)
    : previous_(std::exchange(scoped_arena, std::move(arena))) {}

ArenaScope::~ArenaScope() { scoped_arena = std::move(previous_); }

PoolStatistics StatisticsOfPool(Device device) { return PoolOf(device).statistics(); }

}  // namespace lockstep
