#include "comm/transport/nccl/nccl_transport.h"

namespace lockstep {

std::unique_ptr<Transport> MakeNcclTransport(const NcclRendezvous& /*ranks*/,
                                             const GpuSeat& /*seat*/) {
  throw BadInput(
      "NCCL was asked for, and this build has no CUDA support; build with LOCKSTEP_CUDA=1");
}

}  // namespace lockstep
