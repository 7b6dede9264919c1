#ifndef LOCKSTEP_COMM_TRANSPORT_STAGED_TRANSPORT_H_
#define LOCKSTEP_COMM_TRANSPORT_STAGED_TRANSPORT_H_

#include <memory>

#include "comm/transport/transport.h"

namespace lockstep {

// Carries GPU tensors over `host`, through pinned memory, for an MPI without CUDA support. `host`
// must outlive it.
std::unique_ptr<Transport> MakeStagedTransport(Transport& host);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_TRANSPORT_STAGED_TRANSPORT_H_
