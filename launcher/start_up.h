// UCX, which Open MPI links, acts as it is loaded. This file gets ahead of it.

#ifndef LOCKSTEP_LAUNCHER_START_UP_H_
#define LOCKSTEP_LAUNCHER_START_UP_H_

namespace lockstep {

// The first call of main. Puts back SIGHUP and the environment as the user had them.
void UndoStartUp();

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_START_UP_H_
