#ifndef LOCKSTEP_LAUNCHER_SPAWN_OUTPUT_RELAY_H_
#define LOCKSTEP_LAUNCHER_SPAWN_OUTPUT_RELAY_H_

#include <unistd.h>

#include <atomic>
#include <string>
#include <thread>

#include "launcher/spawn/process.h"

namespace lockstep {

// Copies a child's standard output to this process's. mpirun says nothing when it cannot write, so
// a full disk would cut results short unnoticed. After a failed write, the rest is dropped.
class OutputRelay {
 public:
  // If `kept` is not null, the child's output is appended to it instead of being written.
  explicit OutputRelay(std::string* kept) : kept_(kept) {}

  // Connects standard output to the relay. Call it in the child, before the child runs its program.
  void RedirectThisChild() const { pipe_.BecomeWriter(STDOUT_FILENO); }
  // Starts the copying thread. Call it in the parent, once the child has started.
  void Start();
  // Whether the relay is in a write, which lasts for as long as nobody reads this process's output.
  bool is_blocked() const { return is_blocked_; }
  bool has_failed() const { return write_error_ != 0; }
  // Copies what is left, and stops the thread. Call it once the child has ended.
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
