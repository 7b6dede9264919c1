#ifndef LOCKSTEP_OPS_DEVICE_BACKEND_H_
#define LOCKSTEP_OPS_DEVICE_BACKEND_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ops/device/device.h"
#include "ops/device/stream.h"

namespace lockstep {

struct MemorySize {
  size_t free;
  size_t total;
};

// By the host's steady clock.
double SecondsNow();

// Finds out when a stream passes points in its work, without waiting for it.
class StreamClock {
 public:
  virtual ~StreamClock() = default;

  // One thread makes all marks. A GPU's profiler shows what follows as `name`, unless it is null.
  virtual void Mark(StreamHandle stream, const char* name) = 0;
  // Waits for the marks since the last call, and gives their times as SecondsNow counts.
  virtual std::vector<double> Read(StreamHandle stream) = 0;
};

// A device's memory and streams. Arithmetic goes through kernels instead.
class Backend {
 public:
  virtual ~Backend() = default;

  // Null when the memory is full.
  virtual void* Allocate(size_t bytes) = 0;
  virtual void Free(void* memory) = 0;
  // Of the whole device, whoever uses it.
  virtual MemorySize Memory() = 0;
  // Host memory that the device copies to and from directly.
  virtual void* AllocatePinned(size_t bytes) = 0;
  virtual void FreePinned(void* memory) = 0;

  // Either side may be host memory.
  virtual void Copy(void* to, const void* from, size_t bytes, StreamHandle stream) = 0;
  virtual void Zero(void* memory, size_t bytes, StreamHandle stream) = 0;

  virtual StreamHandle CreateStream() = 0;
  virtual void DestroyStream(StreamHandle stream) = 0;
  virtual void Synchronize(StreamHandle stream) = 0;
  // Later work on `waiter` starts after all that `other` holds now.
  virtual void WaitFor(StreamHandle waiter, StreamHandle other) = 0;
  virtual std::unique_ptr<StreamClock> MakeClock() = 0;
};

// Any thread may call it. Each call makes this process's GPU that thread's current CUDA device.
class GpuBackend : public Backend {
 public:
  // Does only that, for a thread that is about to call CUDA or a library itself.
  virtual void AttachThread() = 0;

  // A copy from such memory may still be reading it when Copy returns.
  virtual bool IsPinned(const void* host_memory) = 0;
  // The result waits for all that `stream` holds now, and for nothing later.
  virtual std::function<void()> RecordEvent(StreamHandle stream) = 0;
  // Waits for all streams, other libraries' too. This thread must not be capturing.
  virtual void SynchronizeDevice() = 0;

  // Between these, what this thread issues to `stream` is kept and not run. The result launches it
  // on a stream, and is empty if there was nothing.
  virtual void BeginCapture(StreamHandle stream) = 0;
  virtual std::function<void(StreamHandle)> EndCapture(StreamHandle stream) = 0;
  // Ends a capture if there is one, whatever its state.
  virtual void DropCapture(StreamHandle stream) = 0;
};

Backend& CpuBackend();
// Throws an Error that says why when there is no usable GPU.
GpuBackend& CudaBackend();

// The one that Device::kCuda means. It throws as CudaBackend does.
int SelectedGpu();

// The UUIDs of the GPUs that this process may select, by their indices. Once it has selected or
// used one, that is the only one.
std::vector<std::string> SelectableGpus();

// Whether NVIDIA's driver is installed, and too old for this build.
bool HasOldDriver();

inline Backend& BackendOf(Device device) {
  return device == Device::kCpu ? CpuBackend() : CudaBackend();
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_BACKEND_H_
