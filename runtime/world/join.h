#ifndef LOCKSTEP_RUNTIME_WORLD_JOIN_H_
#define LOCKSTEP_RUNTIME_WORLD_JOIN_H_

#include <functional>
#include <optional>

#include "comm/group/communicator.h"
#include "comm/transport/mpi_communicator.h"

namespace lockstep {

// Runs `action` and returns 0, or prints what it threw and returns the exit status for that.
int ExitStatusOf(const std::function<void()>& action);

// Joins the job and runs `program`, as Main does, but makes no World. It suits a program that
// chooses its device only after reading its input.
int JoinAndRun(std::optional<double> timeout_seconds,
               const std::function<void(Communicator&)>& program);

// Runs `program` on a duplicate of the caller's MPI communicator, as RunOn does, but makes no
// World.
void RunAsGuest(MpiCommunicator ranks, const std::function<void(Communicator&)>& program);

// Runs `program` as a job of one rank, without MPI, whatever started this process. Returns the exit
// status.
int RunAlone(const std::function<void(Communicator&)>& program,
             std::optional<double> timeout_seconds = std::nullopt);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_WORLD_JOIN_H_
