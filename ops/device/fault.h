#ifndef LOCKSTEP_OPS_DEVICE_FAULT_H_
#define LOCKSTEP_OPS_DEVICE_FAULT_H_

#include <cstddef>
#include <cstdint>

#include "ops/device/device.h"

namespace lockstep {

// The fault word: a sticky error flag in device memory. A kernel cannot throw, so one that meets a
// bad index notes it here and goes on. While the flag is raised, optimizers update nothing, and the
// host's next read from the device throws.
struct Fault {
  int32_t raised;
  const char* subject;  // A host string literal, such as "Lookup: id".
  int64_t index;
  int64_t limit;  // A negative limit means that `subject` is the whole message.
};

Fault* FaultWord(Device device);

// The argument through which a kernel reports a bad index. `subject` comes from the host, because a
// string literal in device code would have a device address.
struct FaultReport {
  Fault* word;
  const char* subject;
};
inline FaultReport ReportAs(const char* subject, Device device) {
  return {FaultWord(device), subject};
}

// Copies `bytes` of device memory to the host, waiting once for the current stream. If a kernel has
// raised the device's fault word by then, clears the word and throws.
void ReadOrThrowFault(void* host, const void* from, Device device, size_t bytes);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_FAULT_H_
