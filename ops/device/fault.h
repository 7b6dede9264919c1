#ifndef LOCKSTEP_OPS_DEVICE_FAULT_H_
#define LOCKSTEP_OPS_DEVICE_FAULT_H_

#include <cstddef>
#include <cstdint>

#include "ops/device/device.h"

namespace lockstep {

// The sticky error word, in device memory. A kernel cannot throw, so one that meets a bad index
// notes it here and goes on. It blocks optimizer updates, and the next read by the host throws.
struct Fault {
  int32_t raised;
  const char* subject;  // A host string literal, such as "Lookup: id".
  int64_t index;
  int64_t limit;
};

Fault* FaultWord(Device device);

// For a kernel's arguments. The subject comes from the host, because a literal in device code would
// have a device address.
struct FaultReport {
  Fault* word;
  const char* subject;
};
inline FaultReport ReportAs(const char* subject, Device device) {
  return {FaultWord(device), subject};
}

// Copies `bytes` of the device's memory to the host, with one wait for the current stream. If the
// device's word is raised by then, clears it and throws.
void ReadOrThrowFault(void* host, const void* from, Device device, size_t bytes);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_FAULT_H_
