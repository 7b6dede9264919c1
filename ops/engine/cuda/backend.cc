#include "ops/engine/backend.h"

#include <cuda_runtime_api.h>

#include <memory>
#include <optional>
#include <string>

#include "ops/engine/cuda/check.h"
#include "ops/engine/cuda/event_clock.h"
#include "ops/engine/error.h"

namespace lockstep {
namespace {

using cuda::Check;

std::optional<int> selected_gpu;

cudaStream_t Native(StreamHandle stream) { return static_cast<cudaStream_t>(stream); }

// 0 if there is none.
int DriverVersion() {
  int version = 0;
  cudaDriverGetVersion(&version);
  return version;
}

// A failed allocation is reported by its null result, so CUDA must forget the error.
void* UnlessOutOfMemory(cudaError_t result, void* memory) {
  if (result == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  Check(result, "allocate memory");
  return memory;
}

class Cuda final : public Backend {
 public:
  Cuda() {
    if (GpuCount() == 0) throw BadInput("a CUDA GPU is needed, and ", WhyNoGpu());
  }

  void* Allocate(size_t bytes) override {
    void* memory = nullptr;
    const cudaError_t result = cudaMalloc(&memory, bytes);
    return UnlessOutOfMemory(result, memory);
  }
  void Free(void* memory) override { cudaFree(memory); }
  MemorySize Memory() override {
    MemorySize size{};
    Check(cudaMemGetInfo(&size.free, &size.total), "measure its memory");
    return size;
  }
  void* AllocatePinned(size_t bytes) override {
    void* memory = nullptr;
    const cudaError_t result = cudaMallocHost(&memory, bytes);
    return UnlessOutOfMemory(result, memory);
  }
  void FreePinned(void* memory) override { cudaFreeHost(memory); }

  void Copy(void* to, const void* from, size_t bytes, StreamHandle stream) override {
    Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, Native(stream)), "copy memory");
  }
  void Zero(void* memory, size_t bytes, StreamHandle stream) override {
    Check(cudaMemsetAsync(memory, 0, bytes, Native(stream)), "clear memory");
  }

  void AttachThread() override { Check(cudaSetDevice(selected_gpu.value_or(0)), "select the GPU"); }
  StreamHandle CreateStream() override {
    cudaStream_t stream = nullptr;
    Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    return stream;
  }
  void DestroyStream(StreamHandle stream) override { cudaStreamDestroy(Native(stream)); }
  void Synchronize(StreamHandle stream) override {
    Check(cudaStreamSynchronize(Native(stream)), "finish its work");
  }
  void WaitFor(StreamHandle waiter, StreamHandle other) override {
    cudaEvent_t event = nullptr;
    Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
    Check(cudaEventRecord(event, Native(other)), "record an event");
    Check(cudaStreamWaitEvent(Native(waiter), event), "wait for an event");
    Check(cudaEventDestroy(event), "release an event");
  }
  std::unique_ptr<StreamClock> MakeClock() override { return cuda::MakeEventClock(); }

  // Relaxed, so that the pool may call cudaMalloc, and other threads are not held back.
  void BeginCapture(StreamHandle stream) override {
    Check(cudaStreamBeginCapture(Native(stream), cudaStreamCaptureModeRelaxed), "begin a graph");
  }
  std::function<void()> EndCapture(StreamHandle stream) override {
    cudaGraph_t graph = nullptr;
    Check(cudaStreamEndCapture(Native(stream), &graph), "end a graph");
    const std::shared_ptr<CUgraph_st> graph_owner(graph, cudaGraphDestroy);
    size_t nodes = 0;
    Check(cudaGraphGetNodes(graph, nullptr, &nodes), "read a graph");
    if (nodes == 0) return nullptr;
    cudaGraphExec_t executable = nullptr;
    Check(cudaGraphInstantiate(&executable, graph), "prepare a graph");
    return [stream, owner = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy)] {
      Check(cudaGraphLaunch(owner.get(), Native(stream)), "launch a graph");
    };
  }
  void DropCapture(StreamHandle stream) override {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaStreamIsCapturing(Native(stream), &status);
    cudaGraph_t graph = nullptr;
    if (status != cudaStreamCaptureStatusNone) cudaStreamEndCapture(Native(stream), &graph);
    if (graph != nullptr) cudaGraphDestroy(graph);
    // Or the next launch would be blamed for a failed capture.
    cudaGetLastError();
  }
};

}  // namespace

Backend& CudaBackend() {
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
      ", and this build needs CUDA ", CUDART_VERSION / 1000, "; install driver 580 or later");
  if (DriverVersion() == 0) return "NVIDIA's driver is not installed";
  if (HasOldDriver()) return too_old.c_str();
  int count = 0;
  return cudaGetErrorString(cudaGetDeviceCount(&count));
}

int SelectedGpu() {
  CudaBackend();
  return selected_gpu.value_or(0);
}

void SelectGpu(int index) {
  Backend& backend = CudaBackend();
  if (!selected_gpu.has_value()) selected_gpu = index;
  backend.AttachThread();
}

}  // namespace lockstep
