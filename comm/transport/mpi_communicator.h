#ifndef LOCKSTEP_COMM_TRANSPORT_MPI_COMMUNICATOR_H_
#define LOCKSTEP_COMM_TRANSPORT_MPI_COMMUNICATOR_H_

#include <variant>

namespace [[gnu::visibility("default")]] lockstep {

// Takes an MPI_Comm, which is a pointer in Open MPI and an int in MPICH.
using MpiCommunicator = std::variant<void*, int>;

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_TRANSPORT_MPI_COMMUNICATOR_H_
