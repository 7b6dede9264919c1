#include "launcher/spawn/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ops/base/error.h"
#include "runtime/world/stop_signals.h"

namespace lockstep {
namespace {

void KillWhere(const std::function<bool(pid_t)>& holds) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t process = 0;
    if (absl::SimpleAtoi(entry.path().filename().string(), &process) && holds(process))
      kill(process, SIGKILL);
  }
}

sigset_t SetOf(const std::vector<int>& signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

}  // namespace

void Become(std::vector<std::string> command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(command.front().c_str(), arguments.data());
  std::cerr << absl::StrCat("lockstep: cannot run ", command.front(), ": ", std::strerror(errno),
                            "\n");
  std::_Exit(1);
}

pid_t StartChild(const std::vector<std::string>& command, const std::function<void()>& prepare) {
  // An ignored SIGCHLD is inherited, and would leave nothing to wait for.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw Failure("cannot start ", command.front(), ": ", std::strerror(errno));
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) std::_Exit(1);
  for (const int signal : {SIGPIPE, SIGTERM, SIGUSR1}) std::signal(signal, SIG_DFL);
  // This process's own handlers must not run in the child.
  for (const int signal : {SIGINT, SIGHUP}) {
    if (!IsIgnored(signal)) std::signal(signal, SIG_DFL);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  prepare();
  Become(command);
}

void KillSession(pid_t leader) {
  KillWhere([&](pid_t process) { return getsid(process) == leader; });
}

void KillChildren() {
  KillWhere([](pid_t process) {
    // waitid succeeds only for a child of this process.
    siginfo_t ignored{};
    return waitid(P_PID, process, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
  });
}

std::string NameOfSignal(int signal) {
  const std::map<int, std::string> names = {
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGHUP, "SIGHUP"},
      {SIGILL, "SIGILL"},   {SIGINT, "SIGINT"},   {SIGKILL, "SIGKILL"}, {SIGSEGV, "SIGSEGV"},
      {SIGSTOP, "SIGSTOP"}, {SIGTERM, "SIGTERM"}, {SIGUSR1, "SIGUSR1"}, {SIGPIPE, "SIGPIPE"},
      {SIGXFSZ, "SIGXFSZ"}};
  return names.contains(signal) ? names.at(signal) : strsignal(signal);
}

std::string DescribeEnd(int wait_status) {
  if (WIFEXITED(wait_status)) return absl::StrCat("exited with status ", WEXITSTATUS(wait_status));
  if (WIFCONTINUED(wait_status)) return "was continued";
  const bool ended = WIFSIGNALED(wait_status);
  const int signal = ended ? WTERMSIG(wait_status) : WSTOPSIG(wait_status);
  return absl::StrCat(ended ? "was ended" : "was frozen", " by signal ", signal, " (",
                      NameOfSignal(signal), ")");
}

void BlockSignals(const std::vector<int>& signals) {
  const sigset_t set = SetOf(signals);
  sigprocmask(SIG_BLOCK, &set, nullptr);
}

void ShieldFromStopSignals() { BlockSignals({SIGTERM, SIGINT, SIGHUP}); }

SignalQueue::SignalQueue(const std::vector<int>& signals) {
  BlockSignals(signals);
  const sigset_t set = SetOf(signals);
  descriptor_ = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
  if (descriptor_ < 0) throw Failure("cannot wait for signals: ", std::strerror(errno));
}

SignalQueue::~SignalQueue() { close(descriptor_); }

std::pair<int, pid_t> SignalQueue::NextWithSender(int milliseconds) const {
  WaitForInput({descriptor_}, milliseconds);
  signalfd_siginfo info{};
  if (read(descriptor_, &info, sizeof(info)) <= 0) return {};
  return {info.ssi_signo, info.ssi_pid};
}

Pipe::Pipe() {
  if (pipe2(ends_, O_CLOEXEC) != 0) throw Failure("cannot create a pipe: ", std::strerror(errno));
  fcntl(reader(), F_SETFL, O_NONBLOCK);
}

Pipe::~Pipe() {
  for (const int end : ends_) close(end);
}

void Pipe::BecomeWriter(int descriptor) const { dup2(ends_[1], descriptor); }

std::string Pipe::Read(size_t most) const {
  std::string text(most, '\0');
  text.resize(std::max<ssize_t>(read(reader(), text.data(), most), 0));
  return text;
}

void WaitForInput(const std::vector<int>& descriptors, int milliseconds) {
  std::vector<pollfd> polled;
  polled.reserve(descriptors.size());
  for (const int descriptor : descriptors) polled.push_back({descriptor, POLLIN});
  poll(polled.data(), polled.size(), milliseconds);
}

void WriteLog(std::string_view text, const SignalQueue& stop_signals, bool is_stopping) {
  pollfd polled[] = {{STDERR_FILENO, POLLOUT}, {stop_signals.descriptor(), POLLIN}};
  if (!is_stopping) poll(polled, 2, -1);
  AbandonIfStalled(STDERR_FILENO);
  std::cerr << text;
}

void SetDefault(const char* name, const absl::AlphaNum& value) {
  setenv(name, absl::StrCat(value).c_str(), /*overwrite=*/0);
}

bool IsIgnored(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

std::string OwnExecutable() { return std::filesystem::read_symlink("/proc/self/exe"); }

void RequireProgram(const std::string& program) {
  const char* const search_path = std::getenv("PATH");
  const bool is_path = absl::StrContains(program, '/') || search_path == nullptr;
  for (const std::string_view folder : absl::StrSplit(is_path ? "" : search_path, ':')) {
    const std::filesystem::path candidate = std::filesystem::path(folder) / program;
    if (access(candidate.c_str(), X_OK) == 0 && !std::filesystem::is_directory(candidate)) return;
  }
  throw BadInput(program, ": no such program",
                 is_path ? "" : absl::StrCat(" on PATH; for one in this folder write ./", program));
}

}  // namespace lockstep
