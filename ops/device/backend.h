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

// The time in seconds by the host's steady clock.
double SecondsNow();

// Measures when a stream reaches marked points in its work, without making the host wait there.
class StreamClock {
 public:
  virtual ~StreamClock() = default;

  // Marks the present end of `stream`. One thread must make all marks. Unless `name` is null, a GPU
  // profiler shows the work that follows under that name.
  virtual void Mark(StreamHandle stream, const char* name) = 0;
  // Waits for the marks made since the last Read, and returns their times on SecondsNow's clock.
  virtual std::vector<double> Read(StreamHandle stream) = 0;
};

// The interface to a device's memory and streams. Arithmetic goes through kernels instead.
class Backend {
 public:
  virtual ~Backend() = default;

  // Returns null when the device's memory is full.
  virtual void* Allocate(size_t bytes) = 0;
  virtual void Free(void* memory) = 0;
  // The free and total memory of the whole device, counting other processes' use.
  virtual MemorySize Memory() = 0;
  // Allocates pinned host memory, which the device copies to and from directly.
  virtual void* AllocatePinned(size_t bytes) = 0;
  virtual void FreePinned(void* memory) = 0;

  // Queues a copy on `stream`. Either `to` or `from` may be host memory.
  virtual void Copy(void* to, const void* from, size_t bytes, StreamHandle stream) = 0;
  virtual void Zero(void* memory, size_t bytes, StreamHandle stream) = 0;

  virtual StreamHandle CreateStream() = 0;
  virtual void DestroyStream(StreamHandle stream) = 0;
  virtual void Synchronize(StreamHandle stream) = 0;
  // Makes later work on `waiter` start only after all work now queued on `other`.
  virtual void WaitFor(StreamHandle waiter, StreamHandle other) = 0;
  virtual std::unique_ptr<StreamClock> MakeClock() = 0;
};

// The Backend of a GPU. Any thread may call its methods, and each call makes this process's GPU
// that thread's current CUDA device.
class GpuBackend : public Backend {
 public:
  // Makes this process's GPU the current CUDA device, for a thread that is about to call CUDA or
  // one of its libraries directly.
  virtual void AttachThread() = 0;

  // Whether host memory is pinned. A copy from pinned memory may still be running when Copy
  // returns.
  virtual bool IsPinned(const void* host_memory) = 0;
  // Records a CUDA event on `stream`, and returns a function that waits for that event.
  virtual std::function<void()> RecordEvent(StreamHandle stream) = 0;
  // Waits for all of the GPU's streams, including other libraries'. This thread must not be
  // capturing a graph.
  virtual void SynchronizeDevice() = 0;

  // Between BeginCapture and EndCapture, work issued to `stream` is captured in a CUDA graph and
  // does not run. EndCapture returns a function that launches the graph, or null if it is empty.
  virtual void BeginCapture(StreamHandle stream) = 0;
  virtual std::function<void(StreamHandle)> EndCapture(StreamHandle stream) = 0;
  // Abandons this thread's graph capture, if there is one, even after the capture has failed.
  virtual void DropCapture(StreamHandle stream) = 0;
};

Backend& CpuBackend();
// The backend of this process's GPU. Throws an Error that says why if there is no usable GPU.
GpuBackend& CudaBackend();

// The index of the GPU that Device::kCuda means. Throws if there is no usable GPU.
int SelectedGpu();

// The UUIDs of the GPUs that this process may select, in the order of their indices. Once the
// process has selected or used a GPU, the list holds only that one.
std::vector<std::string> SelectableGpus();

// Whether NVIDIA's driver is installed, and too old for this build.
bool HasOldDriver();

inline Backend& BackendOf(Device device) {
  return device == Device::kCpu ? CpuBackend() : CudaBackend();
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_BACKEND_H_
