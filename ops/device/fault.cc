#include "ops/device/fault.h"

#include <memory>
#include <mutex>

#include "ops/base/error.h"
#include "ops/device/activity.h"
#include "ops/device/allocator.h"
#include "ops/device/backend.h"
#include "ops/device/stream.h"

namespace lockstep {
namespace {

void Clear(Fault* word, Device device) { ZeroBytes(word, device, sizeof(Fault)); }

template <Device kDevice>
Fault* WordOf() {
  static const std::shared_ptr<std::byte> memory = [] {
    auto word = Allocate(kDevice, sizeof(Fault));
    Clear(reinterpret_cast<Fault*>(word.get()), kDevice);
    return word;
  }();
  return reinterpret_cast<Fault*>(memory.get());
}

// Copies from the GPU to `host`, and returns the fault word. The word is copied to pinned memory,
// so that the host waits only once for both copies.
Fault ReadWithWordOfGpu(void* host, const void* from, size_t bytes) {
  static const auto* const pinned =
      new std::shared_ptr(AllocatePinned(Device::kCuda, sizeof(Fault)));
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  CountOne(&Activity::host_reads);
  CountOne(&Activity::launches);
  CudaBackend().Copy(pinned->get(), FaultWord(Device::kCuda), sizeof(Fault),
                     CurrentStream(Device::kCuda));
  if (bytes == 0) Synchronize(Device::kCuda);
  CopyBytes(host, Device::kCpu, from, Device::kCuda, bytes);
  return *reinterpret_cast<const Fault*>(pinned->get());
}

}  // namespace

Fault* FaultWord(Device device) {
  return device == Device::kCpu ? WordOf<Device::kCpu>() : WordOf<Device::kCuda>();
}

void ReadOrThrowFault(void* host, const void* from, Device device, size_t bytes) {
  if (device == Device::kCpu) CopyBytes(host, device, from, device, bytes);
  const Fault fault =
      device == Device::kCpu ? *FaultWord(device) : ReadWithWordOfGpu(host, from, bytes);
  if (fault.raised == 0) return;
  Clear(FaultWord(device), device);
  // A negative limit marks a fault that is not a bad index, whose subject is the whole message.
  if (fault.limit < 0) throw BadInput(fault.subject);
  throw BadInput(fault.subject, " ", fault.index, " is outside [0, ", fault.limit, ")");
}

}  // namespace lockstep
