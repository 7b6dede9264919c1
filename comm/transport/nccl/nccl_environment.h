#ifndef LOCKSTEP_COMM_TRANSPORT_NCCL_NCCL_ENVIRONMENT_H_
#define LOCKSTEP_COMM_TRANSPORT_NCCL_NCCL_ENVIRONMENT_H_

#include "comm/transport/nccl/nccl_transport.h"

namespace lockstep {

// Sets the variables that NCCL reads when it starts. `host` is the lowest rank on this host.
void SetNcclEnvironment(int host, const GpuSeat& seat);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_TRANSPORT_NCCL_NCCL_ENVIRONMENT_H_
