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

// Replaces this process.
[[noreturn]] void Become(std::vector<std::string> command);

// Starts `command` as a child that is killed when this process ends, however it ends. `prepare`
// runs in the child first.
pid_t StartChild(const std::vector<std::string>& command, const std::function<void()>& prepare);

// Kills what is left of the session that `leader` began.
void KillSession(pid_t leader);
void KillChildren();

// Such as "SIGKILL".
std::string NameOfSignal(int signal);
// Such as "exited with status 1", for a status from waitpid.
std::string DescribeEnd(int wait_status);

// In this thread, and so in the programs that it becomes.
void BlockSignals(const std::vector<int>& signals);

// Before this process becomes mpirun or its daemon, which would kill their ranks on SIGTERM, SIGINT
// or SIGHUP. They replace a handler or SIG_IGN, but leave a blocked signal blocked, and unblock all
// for their children.
void ShieldFromStopSignals();

// Signals that are blocked, and read in turn.
class SignalQueue {
 public:
  explicit SignalQueue(const std::vector<int>& signals);
  ~SignalQueue();
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;

  int descriptor() const { return descriptor_; }
  // 0 if none comes in time.
  int Next(int milliseconds = 0) const { return NextWithSender(milliseconds).first; }
  std::pair<int, pid_t> NextWithSender(int milliseconds = 0) const;

 private:
  int descriptor_;
};

// From a child to this process.
class Pipe {
 public:
  Pipe();
  ~Pipe();
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  // In the child.
  void BecomeWriter(int descriptor) const;
  int reader() const { return ends_[0]; }
  // What is there now, which may be nothing.
  std::string Read(size_t most) const;

 private:
  int ends_[2] = {};
};

void WaitForInput(const std::vector<int>& descriptors, int milliseconds);

// Writes to standard error. Once `stop_signals` has a signal waiting, or if `is_stopping`, a reader
// that has stopped reading is given up.
void WriteLog(std::string_view text, const SignalQueue& stop_signals, bool is_stopping);

// Sets a variable of the environment, unless the user has.
void SetDefault(const char* name, const absl::AlphaNum& value);

bool IsIgnored(int signal);

std::string OwnExecutable();

// Throws BadInput unless `program` can be run, as a path or from PATH.
void RequireProgram(const std::string& program);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_PROCESS_H_
