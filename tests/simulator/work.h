// How a simulated library queues its work on a stream.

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
  // The work's name in error messages, such as "a kernel".
  const char* name;
  // `run` and `is_ready` are called on the executor's thread. Only `run` may touch device memory.
  std::function<void()> run;
  std::function<bool()> is_ready;
  // The memory that the work uses, which is checked just before it runs.
  std::vector<Bytes> touches;
  // How many kernels, copies and fills a real GPU would need for this work.
  int operations = 1;
};

// Queues `work`, or captures it if the stream is capturing. Fails unless the stream belongs to this
// thread's device.
cudaError_t Submit(cudaStream_t stream, Work work);

// What Work::run throws when the work breaks a rule. It becomes the device's sticky error.
struct DeviceError {
  cudaError_t code;
  const char* cause;
};

}  // namespace lockstep::simulator

#endif  // LOCKSTEP_TESTS_SIMULATOR_WORK_H_
