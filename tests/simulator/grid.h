// Runs a kernel's threads one at a time, with blocks and threads in a shuffled order. A thread that
// reaches a barrier is suspended on its own stack until the others have arrived.

#ifndef LOCKSTEP_TESTS_SIMULATOR_GRID_H_
#define LOCKSTEP_TESTS_SIMULATOR_GRID_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;
// NOLINTEND(readability-identifier-naming)

namespace lockstep::simulator {

// Queues a kernel. Each of its threads calls `thread` on a copy of the `size` bytes at `arguments`,
// which is taken now.
cudaError_t LaunchGrid(const cudaLaunchConfig_t& config, void (*thread)(const void*),
                       const void* arguments, size_t size);

// The simulated __syncthreads and warp shuffle. ExchangeInWarp offers `value` to the lanes in
// `mask`, which must all call it, and returns the value of lane `source`.
void SynchronizeBlock();
uint64_t ExchangeInWarp(unsigned mask, uint64_t value, unsigned source);

}  // namespace lockstep::simulator

#endif  // LOCKSTEP_TESTS_SIMULATOR_GRID_H_
