// Gives each rank its device, back end and threads, as a pure function of what all ranks see.

#ifndef LOCKSTEP_RUNTIME_WORLD_PLACEMENT_H_
#define LOCKSTEP_RUNTIME_WORLD_PLACEMENT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "comm/transport/nccl/nccl_transport.h"
#include "runtime/world/world.h"

namespace lockstep {

// What one rank sees.
struct RankView {
  int64_t host;
  // Their UUIDs. An index means nothing to another rank, which may see the GPUs in another order.
  std::vector<std::string> gpus;
  // Equal for ranks of a host that may use the same cores.
  int64_t core_fingerprint;
  int64_t cores;
};

struct Placement {
  Device device = Device::kCpu;
  // Among those that the rank sees.
  int gpu = 0;
  bool uses_nccl = false;
  int ranks_on_host = 1;
  GpuSeat seat;
  // Those that it is to use, and those that it has to itself, which may be none.
  int cores = 1;
  int own_cores = 1;
};

// Throws BadInput if the options ask for what is not there.
Placement Place(const std::vector<RankView>& views, int rank, const WorldOptions& options,
                bool share_gpu);

// Place, for the ranks as they are, which may share GPUs if LOCKSTEP_SHARE_GPU=1. All call it.
Placement FindPlacement(Communicator& communicator, const WorldOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_WORLD_PLACEMENT_H_
