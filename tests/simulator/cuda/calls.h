// What the stand-ins for the CUDA runtime's calls share.

#ifndef LOCKSTEP_TESTS_SIMULATOR_CUDA_CALLS_H_
#define LOCKSTEP_TESTS_SIMULATOR_CUDA_CALLS_H_

#include <cuda_runtime_api.h>

#include <string_view>

namespace lockstep::simulator {

// This thread's, which is 0 until it selects another.
int CurrentDevice();

// Keeps a failure for cudaGetLastError, and returns `result`.
cudaError_t Report(cudaError_t result);
// The same for a misuse, which is also explained.
cudaError_t Refuse(cudaError_t code, std::string_view cause);
// What a call that needs a working device fails with, or success.
cudaError_t DeviceState();

bool IsCapturing(cudaStream_t stream);
// For calls that a capture forbids unless it is relaxed, such as cudaMalloc.
cudaError_t RequireRelaxedCaptures();
// For a call that holds the host up. It counts unless the host has waited for all of that work.
void CountWaitFor(cudaStream_t stream);

}  // namespace lockstep::simulator

#endif  // LOCKSTEP_TESTS_SIMULATOR_CUDA_CALLS_H_
