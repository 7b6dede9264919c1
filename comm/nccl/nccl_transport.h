#ifndef LOCKSTEP_COMM_NCCL_NCCL_TRANSPORT_H_
#define LOCKSTEP_COMM_NCCL_NCCL_TRANSPORT_H_

#include <memory>
#include <optional>

#include "comm/communicator.h"
#include "comm/transport.h"

namespace lockstep {

// Where a rank's GPU stands among those of the job.
struct GpuSeat {
  bool job_has_one_host = true;
  // Set if any ranks of this host share a GPU: how many lower ranks have this rank's.
  std::optional<int> turn;
};

// NCCL over the ranks of `communicator`, each on the GPU that it has selected. All ranks call it.
// Ranks that share a GPU get right results, but slowly, so that is only for tests.
std::unique_ptr<Transport> MakeNcclTransport(Communicator& communicator, const GpuSeat& seat);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_NCCL_NCCL_TRANSPORT_H_
