// The simulated CUDA runtime's functions for devices and errors.

#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>
#include <functional>
#include <utility>

#include "tests/simulator/cuda/calls.h"
#include "tests/simulator/executor.h"
#include "tests/simulator/memory.h"
#include "tests/simulator/settings.h"

namespace lockstep::simulator {
namespace {

thread_local int current_device = 0;
thread_local cudaError_t last_error = cudaSuccess;

cudaError_t RequireDevice(int device) {
  if (VisibleDevices().empty()) return Report(cudaErrorNoDevice);
  return Report(device >= 0 && device < std::ssize(VisibleDevices()) ? cudaSuccess
                                                                     : cudaErrorInvalidDevice);
}

cudaUUID_t UuidOf(int device) {
  char host[HOST_NAME_MAX + 1] = {};
  gethostname(host, HOST_NAME_MAX);
  const size_t words[] = {std::hash<std::string_view>()(host),
                          static_cast<size_t>(VisibleDevices()[device])};
  cudaUUID_t uuid;
  std::memcpy(&uuid, words, sizeof(uuid));
  return uuid;
}

}  // namespace

int CurrentDevice() { return current_device; }

cudaError_t Report(cudaError_t result) {
  if (result != cudaSuccess) last_error = result;
  return result;
}

cudaError_t Refuse(cudaError_t code, std::string_view cause) {
  Explain(cause);
  return Report(code);
}

cudaError_t DeviceState() {
  return Report(VisibleDevices().empty() ? cudaErrorNoDevice : Executor::Get().sticky_error());
}

// C linkage makes these the functions that CUDA's header declares.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) { return cudaDriverGetVersion(version); }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(VisibleDevices().size());
  return RequireDevice(0);
}

cudaError_t cudaSetDevice(int device) {
  if (const cudaError_t error = RequireDevice(device)) return error;
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return RequireDevice(current_device);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* about, int device) {
  if (const cudaError_t error = RequireDevice(device)) return error;
  *about = {};
  std::snprintf(about->name, sizeof(about->name), "Simulated GPU");
  about->uuid = UuidOf(device);
  about->totalGlobalMem = TotalBytes();
  about->major = 9;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr /*attribute*/, int from,
                                      int to) {
  if (from == to || RequireDevice(from) != cudaSuccess || RequireDevice(to) != cudaSuccess)
    return Report(cudaErrorInvalidDevice);
  *value = static_cast<int>(Setting("NVLINK", 1));
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess:
      return "no error";
    case cudaErrorNoDevice:
      return "no CUDA-capable device is detected";
    case cudaErrorInvalidDevice:
      return "invalid device ordinal";
    case cudaErrorMemoryAllocation:
      return "out of memory";
    case cudaErrorIllegalAddress:
      return "an illegal memory access was encountered";
    default:
      return "the simulated GPU refused a call";
  }
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace lockstep::simulator
