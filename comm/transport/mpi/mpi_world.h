#ifndef LOCKSTEP_COMM_TRANSPORT_MPI_MPI_WORLD_H_
#define LOCKSTEP_COMM_TRANSPORT_MPI_MPI_WORLD_H_

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>

#include "comm/transport/heartbeat.h"
#include "comm/transport/membership.h"
#include "comm/transport/mpi_communicator.h"
#include "comm/transport/transport.h"

namespace lockstep {

struct MpiWorld {
  Membership membership;
  std::unique_ptr<Transport> transport;
};

constexpr size_t kLargestMpiMessage = size_t{1} << 30;

// Joins all processes of the MPI job. If this starts MPI, the transport ends it. MPI counts in
// `int`, so anything above `largest_message` bytes goes in pieces.
MpiWorld JoinMpiWorld(size_t largest_message = kLargestMpiMessage);

// Joins the ranks of a program that has started MPI itself.
MpiWorld JoinMpiRanks(MpiCommunicator ranks);

// Opens a heartbeat channel among all processes of the job, which must all call it while MPI runs.
std::unique_ptr<HeartbeatChannel> OpenMpiHeartbeats();

// The MPI library's name and version, such as "Open MPI v5.0.8". MPI need not be running.
std::string MpiVersion();

// The MPI implementations whose mpirun commands take different options.
enum class MpiFamily : uint8_t { kOpenMpi5, kOpenMpi4, kMpich };
MpiFamily FamilyOfMpi();

// The `mpirun` that belongs to the MPI library in use.
std::filesystem::path MpirunPath();

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_TRANSPORT_MPI_MPI_WORLD_H_
