// The simulated CUDA runtime's functions that allocate, copy and fill memory.

#include <cstring>
#include <vector>

#include "tests/simulator/cuda/calls.h"
#include "tests/simulator/executor.h"
#include "tests/simulator/memory.h"
#include "tests/simulator/simulator.h"

namespace lockstep::simulator {
namespace {

// A copy from pageable memory that is larger than this may wait for its stream.
constexpr size_t kLargestStagedCopy = 64 << 10;

cudaError_t AllocateFor(int owner, void** memory, size_t bytes) {
  if (const cudaError_t error = DeviceState()) return error;
  if (const cudaError_t error = RequireRelaxedCaptures()) return error;
  *memory = AllocateOn(owner, bytes);
  return Report(*memory == nullptr ? cudaErrorMemoryAllocation : cudaSuccess);
}

cudaError_t FreeFrom(Place place, void* memory) {
  if (memory == nullptr) return cudaSuccess;
  if (const cudaError_t error = RequireRelaxedCaptures()) return error;
  if (const cudaError_t error = Executor::Get().WaitForDevice(CurrentDevice()))
    return Report(error);
  if (PlaceOf(memory) == place && Release(memory)) return cudaSuccess;
  return Refuse(cudaErrorInvalidValue, "memory was freed that is not allocated");
}

}  // namespace

void LeaveFreeMemory(size_t bytes) { SetFreeBytes(CurrentDevice(), bytes); }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return AllocateFor(CurrentDevice(), memory, bytes);
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  return AllocateFor(kHost, memory, bytes);
}

cudaError_t cudaFree(void* memory) { return FreeFrom(Place::kDevice, memory); }

cudaError_t cudaFreeHost(void* memory) { return FreeFrom(Place::kPinned, memory); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = FreeBytes(CurrentDevice());
  *total = TotalBytes();
  return DeviceState();
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* about, const void* address) {
  constexpr cudaMemoryType kTypes[] = {cudaMemoryTypeUnregistered, cudaMemoryTypeHost,
                                       cudaMemoryTypeDevice};
  *about = {.type = kTypes[static_cast<int>(PlaceOf(address))]};
  return DeviceState();
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return DeviceState();
  return Submit(stream, {.name = "a fill",
                         .run = [=] { std::memset(memory, value, bytes); },
                         .touches = {{memory, bytes}}});
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind != cudaMemcpyDefault) return Refuse(cudaErrorNotSupported, "use cudaMemcpyDefault");
  if (bytes == 0) return DeviceState();
  const bool from_pageable = PlaceOf(from) == Place::kPageable;
  const bool to_pageable = PlaceOf(to) == Place::kPageable;
  if ((from_pageable || to_pageable) && IsCapturing(stream))
    return Refuse(cudaErrorStreamCaptureUnsupported, "a graph would keep a pageable address");
  const auto* const first = static_cast<const std::byte*>(from);
  if (to != from && to < first + bytes && first < static_cast<std::byte*>(to) + bytes)
    return Refuse(cudaErrorInvalidValue, "the two sides of a copy overlap");

  Work copy{.name = "a copy", .run = [=] { std::memmove(to, from, bytes); }};
  if (from_pageable) {
    // Only pageable memory is sure to have been read when the call returns.
    copy.run = [to, staged = std::vector(first, first + bytes)] {
      std::memcpy(to, staged.data(), staged.size());
    };
  } else {
    copy.touches.push_back({from, bytes});
  }
  if (!to_pageable) copy.touches.push_back({to, bytes});
  if (const cudaError_t error = Submit(stream, std::move(copy))) return error;
  // CUDA may block in these copies but need not, so they count as waits and the data still arrives
  // late.
  if (to_pageable || (from_pageable && bytes > kLargestStagedCopy)) CountWaitFor(stream);
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace lockstep::simulator
