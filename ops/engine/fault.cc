#include "ops/engine/fault.h"

#include <memory>

#include "ops/engine/activity.h"
#include "ops/engine/allocator.h"
#include "ops/engine/error.h"
#include "ops/engine/recording.h"
#include "ops/engine/stream.h"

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

}  // namespace

Fault* FaultWord(Device device) {
  return device == Device::kCpu ? WordOf<Device::kCpu>() : WordOf<Device::kCuda>();
}

void ThrowPendingFault(Device device) {
  if (ActsAsGpu(device)) {
    RequireNotRecording("a read by the host, as in item() or ToVector()");
    CountOne(&Activity::host_reads);
  }
  Fault fault{};
  CopyBytes(&fault, Device::kCpu, FaultWord(device), device, sizeof(Fault));
  if (fault.raised == 0) return;
  Clear(FaultWord(device), device);
  throw BadInput(fault.subject, " ", fault.index, " is outside [0, ", fault.limit, ")");
}

}  // namespace lockstep
