#include "ops/base/error.h"
#include "ops/device/backend.h"
#include "ops/device/device.h"

namespace lockstep {

const char* WhyNoGpu() {
  return "this build has no CUDA support; tools/lockstep builds with it on a machine with a GPU, "
         "or when LOCKSTEP_CUDA=1";
}

GpuBackend& CudaBackend() { throw BadInput("a CUDA GPU is needed, and ", WhyNoGpu()); }

bool HasOldDriver() { return false; }

int GpuCount() { return 0; }

std::vector<std::string> SelectableGpus() { return {}; }

int SelectedGpu() {
  CudaBackend();
  return 0;
}

void SelectGpu(int /*index*/) { CudaBackend(); }

}  // namespace lockstep
