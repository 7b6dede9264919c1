#ifndef LOCKSTEP_LAUNCHER_SPAWN_SUPERVISOR_H_
#define LOCKSTEP_LAUNCHER_SPAWN_SUPERVISOR_H_

#include "launcher/spawn/job_status.h"
#include "launcher/spawn/process.h"
#include "launcher/spawn/spawn.h"

namespace lockstep {

// One try at a job: starts it, passes its output and the stop signals on, and ends all of it.
Ending Supervise(const Launch& launch, const SignalQueue& stop_signals);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_SUPERVISOR_H_
