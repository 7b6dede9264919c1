#ifndef LOCKSTEP_LAUNCHER_SPAWN_OUTPUT_RELAY_H_
#define LOCKSTEP_LAUNCHER_SPAWN_OUTPUT_RELAY_H_

#include <unistd.h>

#include <atomic>
#include <string>
#include <thread>

#include "launcher/spawn/process.h"

namespace lockstep {

// Carries a child's standard output to ours. mpirun says nothing when it cannot write, so a full
// disk would cut results short unnoticed. After a failed write, the rest is dropped.
class OutputRelay {
 public:
  // If `kept` is not null, the output goes there instead.
  explicit OutputRelay(std::string* kept) : kept_(kept) {}

  // In the child, before it runs its program.
  void RedirectThisChild() const { pipe_.BecomeWriter(STDOUT_FILENO); }
  // In the parent, once the child has started.
  void Start();
  // Whether it is waiting for the reader of our output.
  bool is_blocked() const { return is_blocked_; }
  bool has_failed() const { return write_error_ != 0; }
  // Once the child has ended.
  void Finish() { thread_ = {}; }
  // Throws if any output was lost.
  void RequireAllWritten() const;

 private:
  bool Copy();

  std::string* kept_;
  Pipe pipe_;
  std::atomic<int> write_error_ = 0;
  std::atomic<bool> is_blocked_ = false;
  std::jthread thread_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_OUTPUT_RELAY_H_
