// Sets up signals and the environment before the constructors of shared libraries run, by a
// function in the executable's .preinit_array.

#ifndef LOCKSTEP_LAUNCHER_START_UP_H_
#define LOCKSTEP_LAUNCHER_START_UP_H_

namespace lockstep {

// `main` calls this first. It puts back SIGHUP and the environment as the user had them.
void UndoStartUp();

// SIGTERM, SIGINT and SIGUSR1 are blocked from the start, so that a command with handlers for them
// misses none. Any other command calls this.
void UnblockStopSignals();

// If LOCKSTEP_STOP_WITH_PARENT holds the parent's process id, the parent's end counts as a SIGTERM.
// The Python package sets it, so that a killed interpreter leaves a checkpoint and no running job.
void StopWithParentIfAsked();

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_START_UP_H_
