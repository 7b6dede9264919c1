// Included before each source that nvcc would compile, so that g++ compiles it as CUDA code.
// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.

#ifndef LOCKSTEP_TESTS_SIMULATOR_INCLUDE_DEVICE_CODE_H_
#define LOCKSTEP_TESTS_SIMULATOR_INCLUDE_DEVICE_CODE_H_

// CUDA's header comes before __CUDACC__ is defined, so that __device__ and __global__ expand to
// nothing.
#include <cuda_runtime_api.h>
#include <vector_functions.h>

#include <cmath>
#include <cstring>
#include <type_traits>

#include "tests/simulator/grid.h"

#define __CUDACC__ 1
#define __launch_bounds__(...)
// Shared memory can be static, because only one block runs at a time.
#undef __shared__
#define __shared__ static

template <typename... Parameters>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               std::type_identity_t<Parameters>... arguments) {
  auto thread = [=] { kernel(arguments...); };
  using Thread = decltype(thread);
  static_assert(std::is_trivially_copyable_v<Thread>, "a launch copies its arguments as bytes");
  static_assert(sizeof(Thread) <= 4096, "a kernel takes at most 4 KiB of arguments");
#ifndef __clang__
  // The simulator scans a kernel's arguments for addresses, and stale padding might look like one.
  __builtin_clear_padding(&thread);
#endif
  return lockstep::simulator::LaunchGrid(
      *config, [](const void* copy) { (*static_cast<const Thread*>(copy))(); }, &thread,
      sizeof(thread));
}

inline int atomicCAS(int* address, int expected, int value) {
  return __sync_val_compare_and_swap(address, expected, value);
}

inline void __syncthreads() { lockstep::simulator::SynchronizeBlock(); }

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = lockstep::simulator::ExchangeInWarp(mask, bits, threadIdx.x % 32 ^ distance);
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

#endif  // LOCKSTEP_TESTS_SIMULATOR_INCLUDE_DEVICE_CODE_H_
// NOLINTEND(bugprone-reserved-identifier)
