#include "ops/engine/backend.h"

#include <cuda_runtime_api.h>

#include "ops/engine/cuda/check.h"
#include "ops/engine/error.h"

namespace lockstep {
namespace {

using cuda::Check;

int selected_gpu = 0;

cudaStream_t Native(StreamHandle stream) { return static_cast<cudaStream_t>(stream); }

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

  void AttachThread() override { Check(cudaSetDevice(selected_gpu), "select the GPU"); }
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

const char* WhyNoGpu() {
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result == cudaErrorInsufficientDriver)
    return "NVIDIA's driver is missing, or too old for CUDA 13";
  return cudaGetErrorString(result);
}

void SelectGpu(int index) {
  Backend& backend = CudaBackend();
  selected_gpu = index;
  backend.AttachThread();
}

}  // namespace lockstep
