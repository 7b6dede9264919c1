#include "ops/device/backend.h"

#include <cuda_runtime_api.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "absl/strings/escaping.h"
#include "ops/base/error.h"
#include "ops/device/activity.h"
#include "ops/device/cuda/check.h"
#include "ops/device/cuda/event_clock.h"
#include "ops/device/cuda/library_memory.h"

namespace lockstep {
namespace {

using cuda::Check;

constexpr int kNoGpuYet = -1;
std::atomic<int> selected_gpu = kNoGpuYet;

// Selects GPU `index` unless one is selected already, and returns the selected GPU.
int SelectOnce(int index) {
  int earlier = selected_gpu;
  if (earlier != kNoGpuYet) return earlier;
  return selected_gpu.compare_exchange_strong(earlier, index) ? index : earlier;
}

// CUDA forbids cudaDeviceSynchronize while any stream captures. Captures hold this lock shared, and
// SynchronizeDevice holds it exclusively.
std::shared_mutex capturing;
thread_local std::shared_lock<std::shared_mutex> own_capture;

cudaStream_t Native(StreamHandle stream) { return static_cast<cudaStream_t>(stream); }

// The CUDA version that the driver supports, or 0 if no driver is installed.
int DriverVersion() {
  int version = 0;
  cudaDriverGetVersion(&version);
  return version;
}

// Returns `memory`, or null if the GPU is full. That error is cleared, since the caller handles it.
void* UnlessOutOfMemory(cudaError_t result, void* memory) {
  if (result == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  Check(result, "allocate memory");
  return memory;
}

class Cuda final : public GpuBackend {
 public:
  Cuda() {
    if (GpuCount() == 0) throw BadInput("a CUDA GPU is needed, and ", WhyNoGpu());
  }

  void* Allocate(size_t bytes) override {
    const Call call;
    void* memory = nullptr;
    const cudaError_t result = cudaMalloc(&memory, bytes);
    return UnlessOutOfMemory(result, memory);
  }
  void Free(void* memory) override {
    const Call call;
    cudaFree(memory);
  }
  MemorySize Memory() override {
    const Call call;
    MemorySize size{};
    Check(cudaMemGetInfo(&size.free, &size.total), "measure its memory");
    return size;
  }
  void* AllocatePinned(size_t bytes) override {
    const Call call;
    void* memory = nullptr;
    const cudaError_t result = cudaMallocHost(&memory, bytes);
    return UnlessOutOfMemory(result, memory);
  }
  void FreePinned(void* memory) override {
    const Call call;
    cudaFreeHost(memory);
  }
  bool IsPinned(const void* host_memory) override {
    const Call call;
    cudaPointerAttributes about{};
    Check(cudaPointerGetAttributes(&about, host_memory), "describe memory");
    return about.type != cudaMemoryTypeUnregistered;
  }

  void Copy(void* to, const void* from, size_t bytes, StreamHandle stream) override {
    const Call call;
    Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, Native(stream)), "copy memory");
  }
  void Zero(void* memory, size_t bytes, StreamHandle stream) override {
    const Call call;
    Check(cudaMemsetAsync(memory, 0, bytes, Native(stream)), "clear memory");
  }

  void AttachThread() override { Check(cudaSetDevice(SelectOnce(0)), "select the GPU"); }
  StreamHandle CreateStream() override {
    const Call call;
    cudaStream_t stream = nullptr;
    Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    return stream;
  }
  void DestroyStream(StreamHandle stream) override {
    const Call call;
    cudaStreamDestroy(Native(stream));
  }
  void Synchronize(StreamHandle stream) override {
    const Call call;
    Check(cudaStreamSynchronize(Native(stream)), "finish its work");
  }
  void SynchronizeDevice() override {
    const Call call;
    const std::scoped_lock lock(capturing);
    Check(cudaDeviceSynchronize(), "finish its work");
  }
  void WaitFor(StreamHandle waiter, StreamHandle other) override {
    const Call call;
    Check(cudaStreamWaitEvent(Native(waiter), EventAtEndOf(other).get()), "wait for an event");
  }
  std::function<void()> RecordEvent(StreamHandle stream) override {
    const Call call;
    return [event = EventAtEndOf(stream)] {
      const Call wait;
      Check(cudaEventSynchronize(event.get()), "finish its work");
    };
  }
  std::unique_ptr<StreamClock> MakeClock() override { return cuda::MakeEventClock(); }

  // The capture mode is relaxed, so that the allocator may call cudaMalloc during the capture and
  // other threads are not held back.
  void BeginCapture(StreamHandle stream) override {
    const Call call;
    std::shared_lock lock(capturing);
    Check(cudaStreamBeginCapture(Native(stream), cudaStreamCaptureModeRelaxed), "begin a graph");
    own_capture = std::move(lock);
  }
  std::function<void(StreamHandle)> EndCapture(StreamHandle stream) override {
    const Call call;
    const std::shared_lock lock = std::move(own_capture);
    cudaGraph_t graph = nullptr;
    Check(cudaStreamEndCapture(Native(stream), &graph), "end a graph");
    const std::shared_ptr<CUgraph_st> graph_owner(graph, cudaGraphDestroy);
    size_t nodes = 0;
    Check(cudaGraphGetNodes(graph, nullptr, &nodes), "read a graph");
    if (nodes == 0) return nullptr;
    cudaGraphExec_t executable = nullptr;
    Check(cuda::RetryAfterReleasingPool([&] { return cudaGraphInstantiate(&executable, graph); }),
          "prepare a graph");
    return [owner = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy)](
               StreamHandle target) {
      const Call launch;
      Check(cudaGraphLaunch(owner.get(), Native(target)), "launch a graph");
    };
  }
  void DropCapture(StreamHandle stream) override {
    const Call call;
    const std::shared_lock lock = std::move(own_capture);
    cudaGraph_t graph = nullptr;
    if (lock.owns_lock()) cudaStreamEndCapture(Native(stream), &graph);
    if (graph != nullptr) cudaGraphDestroy(graph);
    // Clears the error of a failed capture, for which a later launch would otherwise be blamed.
    cudaGetLastError();
  }

 private:
  // Every method starts with a Call, which sets the thread's CUDA device. If that fails, the
  // method's own CUDA call fails too and says why.
  struct Call : GpuCall {
    Call() { cudaSetDevice(SelectOnce(0)); }
  };

  static std::shared_ptr<CUevent_st> EventAtEndOf(StreamHandle stream) {
    cudaEvent_t event = nullptr;
    Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
    std::shared_ptr<CUevent_st> owner(event, cudaEventDestroy);
    Check(cudaEventRecord(event, Native(stream)), "record an event");
    return owner;
  }
};

}  // namespace

GpuBackend& CudaBackend() {
  static auto* const backend = new Cuda;
  return *backend;
}

int GpuCount() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

bool HasOldDriver() {
  int count = 0;
  return DriverVersion() > 0 && cudaGetDeviceCount(&count) == cudaErrorInsufficientDriver;
}

const char* WhyNoGpu() {
  static const std::string too_old = absl::StrCat(
      "NVIDIA's driver serves CUDA ", DriverVersion() / 1000, ".", DriverVersion() % 1000 / 10,
      ", and this build needs CUDA ", CUDART_VERSION / 1000, "; install driver ",
      CUDART_VERSION < 13000 ? 525 : 580, " or later");
  if (DriverVersion() == 0) return "NVIDIA's driver is not installed";
  if (HasOldDriver()) return too_old.c_str();
  int count = 0;
  return cudaGetErrorString(cudaGetDeviceCount(&count));
}

std::vector<std::string> SelectableGpus() {
  std::vector<std::string> uuids;
  for (int gpu = 0; gpu < GpuCount(); ++gpu) {
    if (selected_gpu != kNoGpuYet && selected_gpu != gpu) continue;
    cudaDeviceProp about{};
    Check(cudaGetDeviceProperties(&about, gpu), "describe a GPU");
    uuids.push_back(absl::BytesToHexString({about.uuid.bytes, sizeof(about.uuid.bytes)}));
  }
  return uuids;
}

int SelectedGpu() {
  CudaBackend();
  return SelectOnce(0);
}

void SelectGpu(int index) {
  GpuBackend& backend = CudaBackend();
  if (index < 0 || index >= GpuCount())
    throw BadInput("SelectGpu: this process sees ", GpuCount(), " GPUs, and so no GPU ", index);
  SelectOnce(index);
  backend.AttachThread();
}

}  // namespace lockstep
