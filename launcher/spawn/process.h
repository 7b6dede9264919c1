#ifndef LOCKSTEP_LAUNCHER_SPAWN_PROCESS_H_
#define LOCKSTEP_LAUNCHER_SPAWN_PROCESS_H_

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace lockstep {

// Replaces this process with `command`, by execvp.
[[noreturn]] void Become(std::vector<std::string> command);

// Starts `command` as a child that is killed when this process ends, however it ends. `prepare`
// runs in the child first.
pid_t StartChild(const std::vector<std::string>& command, const std::function<void()>& prepare);

// Kills every remaining process of the session whose leader is `leader`.
void KillSession(pid_t leader);
void KillChildren();

// A signal's name, such as "SIGKILL".
std::string NameOfSignal(int signal);
// Puts a status from waitpid into words, such as "exited with status 1".
std::string DescribeEnd(int wait_status);

// Blocks signals in this thread. A program that the thread then executes inherits the mask.
void BlockSignals(const std::vector<int>& signals);

// Blocks SIGTERM, SIGINT and SIGHUP, on which mpirun and its daemon would kill their ranks. Call it
// before executing either. They replace a handler or SIG_IGN, but leave a blocked signal blocked,
// and unblock all signals for their children.
void ShieldFromStopSignals();

// Blocks the given signals, and delivers them one at a time through a signalfd.
class SignalQueue {
 public:
  explicit SignalQueue(const std::vector<int>& signals);
  ~SignalQueue();
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;

  int descriptor() const { return descriptor_; }
  // The next signal, or 0 if none comes within `milliseconds`.
  int Next(int milliseconds = 0) const { return NextWithSender(milliseconds).first; }
  std::pair<int, pid_t> NextWithSender(int milliseconds = 0) const;

 private:
  int descriptor_;
};

// A pipe from a child process to this one.
class Pipe {
 public:
  Pipe();
  ~Pipe();
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  // Makes `descriptor` the pipe's writing end. Call it in the child.
  void BecomeWriter(int descriptor) const;
  int reader() const { return ends_[0]; }
  // Returns up to `most` bytes without waiting, so the result may be empty.
  std::string Read(size_t most) const;

 private:
  int ends_[2] = {};
};

void WaitForInput(const std::vector<int>& descriptors, int milliseconds);

// Writes to standard error. If `is_stopping`, or once `stop_signals` has a signal waiting, it drops
// the output rather than wait for a reader that has stopped reading.
void WriteLog(std::string_view text, const SignalQueue& stop_signals, bool is_stopping);

// Sets an environment variable, unless it is set already.
void SetDefault(const char* name, const absl::AlphaNum& value);

bool IsIgnored(int signal);

std::string OwnExecutable();

// Throws BadInput unless `program` can be run, as a path or from PATH.
void RequireProgram(const std::string& program);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_PROCESS_H_
