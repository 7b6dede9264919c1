#ifndef LOCKSTEP_RUNTIME_TRAIN_JOIN_H_
#define LOCKSTEP_RUNTIME_TRAIN_JOIN_H_

#include <functional>
#include <optional>

#include "comm/communicator.h"
#include "comm/mpi_communicator.h"

namespace lockstep {

// Runs `action` and returns 0, or prints what it threw and returns the exit status for that.
int ExitStatusOf(const std::function<void()>& action);

// Main, for a program that chooses its device only after reading its input.
int JoinAndRun(std::optional<double> timeout_seconds,
               const std::function<void(Communicator&)>& program);

// RunOn, likewise.
void RunAsGuest(MpiCommunicator ranks, const std::function<void(Communicator&)>& program);

// JoinAndRun in this process alone, whatever started it.
int RunAlone(const std::function<void(Communicator&)>& program,
             std::optional<double> timeout_seconds = std::nullopt);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_JOIN_H_
