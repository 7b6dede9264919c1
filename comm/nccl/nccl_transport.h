#ifndef LOCKSTEP_COMM_NCCL_NCCL_TRANSPORT_H_
#define LOCKSTEP_COMM_NCCL_NCCL_TRANSPORT_H_

#include <memory>

#include "comm/communicator.h"
#include "comm/transport.h"

namespace lockstep {

// NCCL over the ranks of `communicator`, each on the GPU that it has selected. All ranks call it.
// `share_gpu` lets ranks use the same GPU, which is right but slow, and so only for tests.
std::unique_ptr<Transport> MakeNcclTransport(Communicator& communicator, bool share_gpu);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_NCCL_NCCL_TRANSPORT_H_
