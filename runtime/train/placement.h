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
  bool shares_gpu = false;
  // Those that it is to use, and those that it has to itself, which may be none.
  int cores = 1;
  int own_cores = 1;
};

// Throws BadInput if the options ask for what is not there.
Placement Place(const std::vector<RankView>& views, int rank, const WorldOptions& options,
                bool share_gpu);

// Whether LOCKSTEP_SHARE_GPU lets NCCL ranks share one.
bool MayShareGpu();

// Place, for the ranks as they are. All of them call it.
Placement FindPlacement(Communicator& communicator, const WorldOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_PLACEMENT_H_
