#include "launcher/start_up.h"

#include <alloca.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include "launcher/spawn/process.h"

namespace lockstep {
namespace {

bool hangup_was_ignored = false;

// UCX's memory hooks take 0.4 s to install, and serve only a rank. The C library has not started
// yet and would undo a setenv, so any other process starts again with them turned off.
void RestartWithoutHooks(char** argv, char** environment) {
  size_t count = 0;
  for (; environment[count] != nullptr; ++count) {
    const std::string_view entry = environment[count];
    if (entry.starts_with("UCX_MEM_EVENTS=") || entry.starts_with("PMI")) return;
  }
  auto** const longer = static_cast<const char**>(alloca((count + 3) * sizeof(char*)));
  std::ranges::copy(
      std::initializer_list<const char*>{"UCX_MEM_EVENTS=no", "LOCKSTEP_RESTARTED=1", nullptr},
      std::copy_n(environment, count, longer));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the path's address as a number.
  execve(reinterpret_cast<const char*>(getauxval(AT_EXECFN)), argv, const_cast<char**>(longer));
}

void BeforeAnyLibrary(int /*argc*/, char** argv, char** environment) {
  // UCX takes SIGHUP for its debug log, and a job would then outlive its terminal.
  hangup_was_ignored = IsIgnored(SIGHUP);
  RestartWithoutHooks(argv, environment);
}

[[gnu::used, gnu::section(".preinit_array")]] auto* const before_any_library = BeforeAnyLibrary;

}  // namespace

void UndoStartUp() {
  std::signal(SIGHUP, hangup_was_ignored ? SIG_IGN : SIG_DFL);
  if (std::getenv("LOCKSTEP_RESTARTED") == nullptr) return;
  unsetenv("LOCKSTEP_RESTARTED");
  unsetenv("UCX_MEM_EVENTS");
}

}  // namespace lockstep
