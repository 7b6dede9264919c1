#ifndef LOCKSTEP_LAUNCHER_OUTPUT_RELAY_H_
#define LOCKSTEP_LAUNCHER_OUTPUT_RELAY_H_

#include <thread>

namespace lockstep {

// Carries a child's standard output to ours. mpirun says nothing when it cannot write, so a full
// disk would cut results short unnoticed. A failed write here sends this process SIGTERM, to end
// the job.
class OutputRelay {
 public:
  OutputRelay();

  // In the child, before it runs its program.
  void RedirectThisChild() const;
  // In the parent, once the child has started.
  void Start();
  // Once the child has ended. Throws if any output was lost.
  void Finish();

 private:
  void Copy();

  int pipe_[2] = {};
  int write_error_ = 0;
  std::jthread thread_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_OUTPUT_RELAY_H_
