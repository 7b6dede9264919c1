#include "launcher/doctor/inventory.h"

namespace lockstep {

std::vector<Finding> FindNvidiaParts() {
  std::vector<Finding> parts;
  for (const char* name :
       {"CUDA driver", "CUDA runtime", "cuBLAS", "cuDNN", "cuSOLVER", "cuSPARSE", "NCCL", "GPU"}) {
    parts.push_back({name, "",
                     "This build has no CUDA support. To use GPUs, install NVIDIA's driver and "
                     "build again, or build with LOCKSTEP_CUDA=1."});
  }
  return parts;
}

}  // namespace lockstep
