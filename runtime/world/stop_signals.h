#ifndef LOCKSTEP_RUNTIME_WORLD_STOP_SIGNALS_H_
#define LOCKSTEP_RUNTIME_WORLD_STOP_SIGNALS_H_

namespace lockstep {

// Handles and unblocks the stop signals: SIGTERM, SIGINT, SIGUSR1 and, unless it is ignored,
// SIGHUP. The program's own handlers are left in place. Outside an UnsavedWork scope, a stop signal
// ends the job with status 75, and a second SIGINT always ends the process at once. The call also
// makes a write to a closed pipe, or past `ulimit -f`, fail instead of killing the process.
void HandleStopSignals();

// While an UnsavedWork lives, a stop signal only makes StopWasAsked true, so that the trainer can
// write a checkpoint before it exits.
class UnsavedWork {
 public:
  UnsavedWork();
  ~UnsavedWork();
  UnsavedWork(const UnsavedWork&) = delete;
  UnsavedWork& operator=(const UnsavedWork&) = delete;
};

bool StopWasAsked();

// While a TrainingScope lives, standard output counts as a log, and a failure to write it does not
// end the job.
class TrainingScope {
 public:
  TrainingScope();
  ~TrainingScope();
  TrainingScope(const TrainingScope&) = delete;
  TrainingScope& operator=(const TrainingScope&) = delete;
};

bool IsTraining();

// Points `descriptor` at /dev/null if it takes no output for a second, so that a reader who has
// stopped reading cannot hold up a save. A signal handler may call it.
void AbandonIfStalled(int descriptor);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_WORLD_STOP_SIGNALS_H_
