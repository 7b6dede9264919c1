// Libraries act as they are loaded, and signals come at any time. This file gets ahead of both.

#ifndef LOCKSTEP_LAUNCHER_START_UP_H_
#define LOCKSTEP_LAUNCHER_START_UP_H_

namespace lockstep {

// The first call of main. Puts back SIGHUP and the environment as the user had them.
void UndoStartUp();

// SIGTERM, SIGINT and SIGUSR1 are blocked from the start, so that a command with handlers for them
// misses none. Any other command calls this.
void UnblockStopSignals();

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_START_UP_H_
