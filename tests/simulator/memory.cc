#include "tests/simulator/memory.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string_view>
#include <tuple>

#include "absl/log/absl_check.h"
#include "tests/simulator/settings.h"

namespace lockstep::simulator {
namespace {

constexpr size_t kPage = 4096;

size_t InWholePages(size_t bytes) { return (bytes + kPage - 1) / kPage * kPage; }

// A range of addresses that are handed out in order, and never reused.
struct Region {
  static constexpr size_t kBytes = size_t{1} << 40;

  explicit Region(int access)
      : start(static_cast<std::byte*>(
            mmap(nullptr, kBytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    ABSL_CHECK(start != MAP_FAILED) << "the simulated GPU cannot reserve its addresses";
    // With huge pages, changing the protection visits far fewer entries of the page table.
    madvise(start, kBytes, MADV_HUGEPAGE);
  }

  bool Holds(const void* address) const { return address >= start && address < start + kBytes; }

  // Leaves a gap after each allocation, so that its end is not the start of the next.
  std::byte* Take(size_t bytes) {
    std::byte* const memory = start + used;
    used += InWholePages(bytes + 1);
    ABSL_CHECK(used <= kBytes) << "the simulated GPU has used up its addresses";
    return memory;
  }

  void Protect(int access) const {
    constexpr size_t kHugePage = size_t{2} << 20;
    ABSL_CHECK(mprotect(start, (used / kHugePage + 1) * kHugePage, access) == 0);
  }

  std::byte* const start;
  size_t used = 0;
};

struct Allocation {
  int owner;
  size_t bytes;
};

struct AddressSpace {
  std::mutex mutex;
  Region devices{PROT_NONE};
  Region pinned{PROT_READ | PROT_WRITE};
  bool is_open = false;
  std::map<const std::byte*, Allocation> allocations;
  std::map<int, size_t> bytes_taken;
  // For each device, the bytes that LeaveFreeMemory pretends another process holds.
  std::map<int, size_t> bytes_withheld;
  std::set<const void*> literals;
};

struct sigaction earlier_handler;
AddressSpace& Space();

void OnSegmentationFault(int signal, siginfo_t* about, void* /*context*/) {
  constexpr std::string_view kMessage = "simulated GPU: the host touched device memory\n";
  if (Space().devices.Holds(about->si_addr))
    std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  // On return the faulting instruction runs again, and reaches the process's earlier handler.
  sigaction(signal, &earlier_handler, nullptr);
}

AddressSpace& Space() {
  static AddressSpace* const space = [] {
    struct sigaction action{};
    action.sa_sigaction = OnSegmentationFault;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, &earlier_handler);
    return new AddressSpace;
  }();
  return *space;
}

}  // namespace

void* AllocateOn(int owner, size_t bytes) {
  AddressSpace& space = Space();
  const std::scoped_lock lock(space.mutex);
  if (bytes > TotalBytes() - space.bytes_taken[owner]) return nullptr;
  space.bytes_taken[owner] += bytes;
  std::byte* const memory = (owner == kHost ? space.pinned : space.devices).Take(bytes);
  space.allocations[memory] = {owner, bytes};
  space.devices.Protect(PROT_READ | PROT_WRITE);
  FillWithGarbage(memory, InWholePages(bytes + 1));
  if (!space.is_open) space.devices.Protect(PROT_NONE);
  return memory;
}

bool Release(void* memory) {
  AddressSpace& space = Space();
  const std::scoped_lock lock(space.mutex);
  const auto found = space.allocations.find(static_cast<std::byte*>(memory));
  if (found == space.allocations.end()) return false;
  space.bytes_taken[found->second.owner] -= found->second.bytes;
  madvise(memory, InWholePages(found->second.bytes + 1), MADV_DONTNEED);
  space.allocations.erase(found);
  return true;
}

void FillWithGarbage(void* memory, size_t bytes) {
  std::fill_n(static_cast<uint32_t*>(memory), bytes / sizeof(uint32_t), 0x7FF7DEAD);
}

size_t TotalBytes() {
  static const size_t bytes = Setting("MEMORY_MIB", 8192) << 20;
  return bytes;
}

size_t FreeBytes(int device) {
  const std::scoped_lock lock(Space().mutex);
  return TotalBytes() - Space().bytes_taken[device];
}

void SetFreeBytes(int device, size_t bytes) {
  const std::scoped_lock lock(Space().mutex);
  size_t& taken = Space().bytes_taken[device];
  size_t& withheld = Space().bytes_withheld[device];
  const size_t free = TotalBytes() - (taken -= withheld);
  withheld = free - std::min(bytes, free);
  taken += withheld;
}

void AllowDeviceAccess(bool allowed) {
  AddressSpace& space = Space();
  const std::scoped_lock lock(space.mutex);
  if (space.is_open != allowed) space.devices.Protect(allowed ? PROT_READ | PROT_WRITE : PROT_NONE);
  space.is_open = allowed;
}

Place PlaceOf(const void* address) {
  if (Space().devices.Holds(address)) return Place::kDevice;
  return Space().pinned.Holds(address) ? Place::kPinned : Place::kPageable;
}

bool IsDataAddress(const void* word) {
  if (PlaceOf(word) != Place::kPageable) return true;
  // Linux maps a position-independent program, its heap and its stacks in this range.
  const auto number = reinterpret_cast<uintptr_t>(word);
  if (number >> 46 != 1) return false;
  const std::scoped_lock lock(Space().mutex);
  if (Space().literals.contains(word)) return false;
  if (Dl_info image; dladdr(word, &image) != 0) {
    Space().literals.insert(word);
    return false;
  }
  unsigned char is_resident = 0;
  return mincore(const_cast<char*>(static_cast<const char*>(word)) - number % kPage, 1,
                 &is_resident) == 0;
}

const char* WhyUnreachable(int device, const void* address, size_t bytes) {
  if (PlaceOf(address) == Place::kPageable) return "pageable host memory";
  const auto* const first = static_cast<const std::byte*>(address);
  const std::scoped_lock lock(Space().mutex);
  auto after = Space().allocations.upper_bound(first);
  if (after == Space().allocations.begin()) return "memory that is not allocated";
  const auto& [start, allocation] = *--after;
  if (first > start + allocation.bytes) return "memory that is not allocated";
  if (first + bytes > start + allocation.bytes) return "memory past the end of an allocation";
  return allocation.owner == device || allocation.owner == kHost ? nullptr
                                                                 : "another device's memory";
}

}  // namespace lockstep::simulator
