// Gives each rank its device, back end and threads, as a pure function of what all ranks see.

#ifndef LOCKSTEP_RUNTIME_WORLD_PLACEMENT_H_
#define LOCKSTEP_RUNTIME_WORLD_PLACEMENT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "comm/transport/nccl/nccl_transport.h"
#include "runtime/world/world.h"

namespace lockstep {

// The hardware that one rank can see.
struct RankView {
  int64_t host;
  // The UUIDs of the rank's GPUs. Indices would not do, as ranks may see GPUs in different orders.
  std::vector<std::string> gpus;
  // The rank's AffinityFingerprint, which is equal for ranks of a host that share their cores.
  int64_t core_fingerprint;
  int64_t cores;
};

struct Placement {
  Device device = Device::kCpu;
  // The index of the rank's GPU among those that it sees.
  int gpu = 0;
  bool uses_nccl = false;
  int ranks_on_host = 1;
  GpuSeat seat;
  // How many cores the rank is to use, and its even share of the host's, which is 0 if there are
  // more ranks than cores.
  int cores = 1;
  int own_cores = 1;
};

// Computes the placement of `rank`. Throws BadInput if the options ask for hardware that is
// missing.
Placement Place(const std::vector<RankView>& views, int rank, const WorldOptions& options,
                bool share_gpu);

// Gathers every rank's view and calls Place, so all ranks must call it. Ranks may share a GPU under
// NCCL only if LOCKSTEP_SHARE_GPU=1.
Placement FindPlacement(Communicator& communicator, const WorldOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_WORLD_PLACEMENT_H_
