#ifndef LOCKSTEP_COMM_TRANSPORT_NCCL_NCCL_TRANSPORT_H_
#define LOCKSTEP_COMM_TRANSPORT_NCCL_NCCL_TRANSPORT_H_

#include <functional>
#include <memory>
#include <optional>

#include "comm/transport/membership.h"
#include "comm/transport/transport.h"

namespace lockstep {

// Where a rank's GPU stands among those of the job.
struct GpuSeat {
  bool job_has_one_host = true;
  // Set if any ranks of this host share a GPU: how many lower ranks use this rank's GPU.
  std::optional<int> turn;
};

// What NCCL's start-up needs of ranks that are already connected on their hosts.
struct NcclRendezvous {
  Membership membership;
  // Gives every rank the CPU tensor of rank 0.
  std::function<void(const Tensor&)> broadcast;
  // Runs a call in which NCCL itself waits for the other ranks.
  std::function<void(const std::function<void()>&)> wait_for_peers;
};

// Starts NCCL among the ranks, each on the GPU that it has selected. All ranks call it.
// Ranks that share a GPU get right results, but slowly, so that is only for tests.
std::unique_ptr<Transport> MakeNcclTransport(const NcclRendezvous& ranks, const GpuSeat& seat);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_TRANSPORT_NCCL_NCCL_TRANSPORT_H_
