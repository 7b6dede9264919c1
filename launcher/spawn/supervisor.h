#ifndef LOCKSTEP_LAUNCHER_SPAWN_SUPERVISOR_H_
#define LOCKSTEP_LAUNCHER_SPAWN_SUPERVISOR_H_

#include "launcher/spawn/job_status.h"
#include "launcher/spawn/process.h"
#include "launcher/spawn/spawn.h"

namespace lockstep {

// Runs one attempt at a job: starts mpirun, passes on the job's output and the stop signals, and
// ends all of its processes.
Ending Supervise(const Launch& launch, const SignalQueue& stop_signals);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_SUPERVISOR_H_
