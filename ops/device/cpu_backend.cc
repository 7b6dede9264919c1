#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "ops/device/backend.h"

namespace lockstep {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

class CpuClock final : public StreamClock {
 public:
  void Mark(StreamHandle /*stream*/, const char* /*name*/) override {
    times_.push_back(SecondsNow());
  }
  std::vector<double> Read(StreamHandle /*stream*/) override { return std::exchange(times_, {}); }

 private:
  std::vector<double> times_;
};

// The CPU's backend. Work runs as it is issued, so the stream methods do nothing.
class Cpu final : public Backend {
 public:
  void* Allocate(size_t bytes) override {
    const bool huge = bytes >= kHugePage;
    void* memory = nullptr;
    if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
    // Embedding tables are read at random, and with small pages nearly every row would miss the
    // TLB.
    if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
  }
  void Free(void* memory) override { std::free(memory); }
  MemorySize Memory() override {
    const size_t page = sysconf(_SC_PAGESIZE);
    return {page * sysconf(_SC_AVPHYS_PAGES), page * sysconf(_SC_PHYS_PAGES)};
  }
  void* AllocatePinned(size_t bytes) override { return Allocate(bytes); }
  void FreePinned(void* memory) override { Free(memory); }

  void Copy(void* to, const void* from, size_t bytes, StreamHandle /*stream*/) override {
    std::memmove(to, from, bytes);
  }
  void Zero(void* memory, size_t bytes, StreamHandle /*stream*/) override {
    std::memset(memory, 0, bytes);
  }

  StreamHandle CreateStream() override { return nullptr; }
  void DestroyStream(StreamHandle /*stream*/) override {}
  void Synchronize(StreamHandle /*stream*/) override {}
  void WaitFor(StreamHandle /*waiter*/, StreamHandle /*other*/) override {}
  std::unique_ptr<StreamClock> MakeClock() override { return std::make_unique<CpuClock>(); }
};

}  // namespace

double SecondsNow() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Backend& CpuBackend() {
  static auto* const backend = new Cpu;
  return *backend;
}

}  // namespace lockstep
