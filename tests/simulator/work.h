// How the stand-in for a library puts its work on a stream.

#ifndef LOCKSTEP_TESTS_SIMULATOR_WORK_H_
#define LOCKSTEP_TESTS_SIMULATOR_WORK_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <vector>

namespace lockstep::simulator {

struct Bytes {
  const void* address;
  size_t size;
};

struct Work {
  // For messages, such as "a kernel".
  const char* name;
  // Both are called on the executor's thread. Only `run` may touch device memory.
  std::function<void()> run;
  std::function<bool()> is_ready;
  // Checked just before it runs.
  std::vector<Bytes> touches;
  // How many a GPU would need for it.
  int operations = 1;
};

// Queues or captures it. It fails unless the stream belongs to this thread's device.
cudaError_t Submit(cudaStream_t stream, Work work);

// For `run`, when the work breaks a rule. It is a sticky error.
struct DeviceError {
  cudaError_t code;
  const char* cause;
};

}  // namespace lockstep::simulator

#endif  // LOCKSTEP_TESTS_SIMULATOR_WORK_H_
