#include "launcher/process.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "ops/engine/error.h"

namespace lockstep {

namespace {

void SignalWhenParentEnds(pid_t parent, int signal) {
  prctl(PR_SET_PDEATHSIG, signal);
  if (getppid() != parent) std::_Exit(1);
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
  SignalWhenParentEnds(parent, SIGKILL);
  prepare();
  Become(command);
}

void EndGroupWithParent(pid_t parent) {
  setpgid(0, 0);
  std::signal(SIGRTMAX, [](int /*signal*/) { kill(-getpid(), SIGKILL); });
  SignalWhenParentEnds(parent, SIGRTMAX);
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
