#ifndef LOCKSTEP_RUNTIME_WORLD_STOP_SIGNALS_H_
#define LOCKSTEP_RUNTIME_WORLD_STOP_SIGNALS_H_

namespace lockstep {

// Takes and unblocks SIGTERM, SIGINT, SIGUSR1 and a SIGHUP that is not ignored, unless the program
// has handlers of its own. With nothing to save, each ends the job with status 75. A second SIGINT
// always ends the process at once. A write to a closed pipe, or past `ulimit -f`, then fails
// instead of killing the process.
void HandleStopSignals();

// While one of these lives, the stop signals only make StopWasAsked true.
class UnsavedWork {
 public:
  UnsavedWork();
  ~UnsavedWork();
  UnsavedWork(const UnsavedWork&) = delete;
  UnsavedWork& operator=(const UnsavedWork&) = delete;
};

bool StopWasAsked();

// While one of these lives, standard output is a log, whose loss must not end training.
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
