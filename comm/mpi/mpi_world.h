#ifndef LOCKSTEP_COMM_MPI_MPI_WORLD_H_
#define LOCKSTEP_COMM_MPI_MPI_WORLD_H_

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>

#include "comm/communicator.h"
#include "comm/transport.h"
#include "comm/watchdog/beat.h"

namespace lockstep {

struct MpiWorld {
  Membership membership;
  std::unique_ptr<Transport> transport;
};

// Joins all processes of the MPI job. If this starts MPI, the transport ends it. MPI counts in
// `int`, so anything above `largest_message` bytes goes in pieces.
MpiWorld JoinMpiWorld(size_t largest_message = size_t{1} << 30);

// Among the same processes, while MPI runs. All of them call it.
std::unique_ptr<BeatChannel> OpenMpiBeats();

// Such as "Open MPI v5.0.8". MPI need not be running.
std::string MpiVersion();

// The `mpirun` that belongs to the MPI library in use.
std::filesystem::path MpirunPath();

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_MPI_MPI_WORLD_H_
