// Helpers shared by the simulated CUDA runtime's functions.

#ifndef LOCKSTEP_TESTS_SIMULATOR_CUDA_CALLS_H_
#define LOCKSTEP_TESTS_SIMULATOR_CUDA_CALLS_H_

#include <cuda_runtime_api.h>

#include <string_view>

namespace lockstep::simulator {

// This thread's current device, which is 0 until the thread selects another.
int CurrentDevice();

// Keeps a failure for cudaGetLastError, and returns `result`.
cudaError_t Report(cudaError_t result);
// Reports a misuse of CUDA as error `code`, and prints its cause.
cudaError_t Refuse(cudaError_t code, std::string_view cause);
// The error with which a call that needs a working device must fail, or cudaSuccess.
cudaError_t DeviceState();

bool IsCapturing(cudaStream_t stream);
// Fails during a graph capture whose mode is not relaxed. Calls such as cudaMalloc start with it.
cudaError_t RequireRelaxedCaptures();
// Counts a call in which the host waits for `stream`, unless it has already waited for all of that
// stream's work.
void CountWaitFor(cudaStream_t stream);

}  // namespace lockstep::simulator

#endif  // LOCKSTEP_TESTS_SIMULATOR_CUDA_CALLS_H_
