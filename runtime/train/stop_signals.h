#ifndef LOCKSTEP_RUNTIME_TRAIN_STOP_SIGNALS_H_
#define LOCKSTEP_RUNTIME_TRAIN_STOP_SIGNALS_H_

namespace lockstep {

// Takes SIGTERM, SIGINT and SIGUSR1, unless the program has handlers of its own. With nothing to
// save, each ends the process with status 75. A second SIGINT always ends it at once.
void HandleStopSignals();

// While one of these lives, those signals only make StopWasAsked true.
class UnsavedWork {
 public:
  UnsavedWork();
  ~UnsavedWork();
  UnsavedWork(const UnsavedWork&) = delete;
  UnsavedWork& operator=(const UnsavedWork&) = delete;
};

bool StopWasAsked();

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_STOP_SIGNALS_H_
