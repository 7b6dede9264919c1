#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "ops/engine/backend.h"

namespace lockstep {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

// Work runs as it is issued, so streams have nothing to do.
class Cpu final : public Backend {
 public:
  void* Allocate(size_t bytes) override {
    const bool huge = bytes >= kHugePage;
    void* memory = nullptr;
    if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
    // Tables are read at random, and with small pages nearly every row would miss the TLB.
    if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
  }
  void Free(void* memory) override { std::free(memory); }
  void* AllocatePinned(size_t bytes) override { return Allocate(bytes); }
  void FreePinned(void* memory) override { Free(memory); }

  void Copy(void* to, const void* from, size_t bytes, StreamHandle /*stream*/) override {
    std::memmove(to, from, bytes);
  }
  void Zero(void* memory, size_t bytes, StreamHandle /*stream*/) override {
    std::memset(memory, 0, bytes);
  }

  void AttachThread() override {}
  StreamHandle CreateStream() override { return nullptr; }
  void DestroyStream(StreamHandle /*stream*/) override {}
  void Synchronize(StreamHandle /*stream*/) override {}
  void WaitFor(StreamHandle /*waiter*/, StreamHandle /*other*/) override {}
};

}  // namespace

Backend& CpuBackend() {
  static auto* const backend = new Cpu;
  return *backend;
}

}  // namespace lockstep
