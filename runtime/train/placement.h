// Gives each rank its device, back end and threads, as a pure function of what all ranks see.

#ifndef LOCKSTEP_RUNTIME_TRAIN_PLACEMENT_H_
#define LOCKSTEP_RUNTIME_TRAIN_PLACEMENT_H_

#include <cstdint>
#include <vector>

#include "runtime/train/world.h"

namespace lockstep {

// What one rank sees. It travels as int64 words.
struct RankView {
  int64_t host;
  int64_t gpus;
  // Equal for ranks of a host that see the same GPUs, and that may use the same cores.
  int64_t gpu_fingerprint;
  int64_t core_fingerprint;
  int64_t cores;
};

struct Placement {
  Device device = Device::kCpu;
  int gpu = 0;
  bool uses_nccl = false;
  int ranks_on_host = 1;
  // This rank's share.
  int cores = 1;
};

// Throws BadInput if the options ask for what is not there. `share_gpu` is LOCKSTEP_SHARE_GPU.
Placement Place(const std::vector<RankView>& views, int rank, const WorldOptions& options,
                bool share_gpu);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_PLACEMENT_H_
