#include "launcher/start_up.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "launcher/spawn/process.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

bool hangup_was_ignored = false;
// The "NAME=value" whose place in the environment TurnOffUcxHooks has taken, if any.
char* displaced_variable = nullptr;

// UCX, which MPI links, patches the C library's memory calls as it is loaded. That takes 40 ms, or
// 0.4 s in newer versions, and serves only a rank. A setenv here would be lost when the C library
// starts and adopts `environment`, which has no room to grow. So until main, UCX's switch takes the
// place of a variable that libraries have no use for. With none of those, the start is only slower.
void TurnOffUcxHooks(char** environment) {
  const auto find = [&](std::string_view prefix) {
    char** entry = environment;
    while (*entry != nullptr && !std::string_view(*entry).starts_with(prefix)) ++entry;
    return *entry != nullptr ? entry : nullptr;
  };
  // Every launcher gives its ranks variables that start with PMI.
  if (find("UCX_MEM_EVENTS=") != nullptr || find("PMI") != nullptr) return;
  static char no_hooks[] = "UCX_MEM_EVENTS=no";
  for (const std::string_view spare : {"_=", "SHLVL=", "PWD=", "PATH="}) {
    if (char** const entry = find(spare)) {
      displaced_variable = std::exchange(*entry, no_hooks);
      return;
    }
  }
}

void MaskStopSignals(int how) {
  sigset_t stops;
  sigemptyset(&stops);
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) sigaddset(&stops, signal);
  sigprocmask(how, &stops, nullptr);
}

// OpenMP maps a page of /dev/shm as it is loaded, and would die of SIGBUS if that is full.
void RequireAPageOfSharedMemory() {
  struct statvfs disk{};
  if (statvfs("/dev/shm", &disk) != 0 || disk.f_blocks == 0 || disk.f_bavail > 0) return;
  dprintf(STDERR_FILENO,
          "lockstep: /dev/shm is full, and OpenMP and MPI need room there. Remove files from it or "
          "enlarge it, as with Docker's --shm-size\n");
  std::_Exit(1);
}

// OpenMP marks its process's id with a file, and dies of SIGBUS on an empty one. A kill as it is
// loaded leaves such a file for the next process with that id, and so does `ulimit -f 0`.
void RemoveEmptyOpenMpMark() {
  for (const char* folder : {"/dev/shm", "/tmp"}) {
    char mark[64];
    std::snprintf(mark, sizeof(mark), "%s/__KMP_REGISTERED_LIB_%d_%u", folder, getpid(), getuid());
    if (struct stat status{}; stat(mark, &status) == 0 && status.st_size == 0) unlink(mark);
  }
}

// OpenBLAS and OpenMP end a process that has run out of address space, and do not mention the
// limit.
void NameAddressLimitIfReached() {
  constexpr size_t kLargestBuffer = size_t{256} << 20;
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  if (mmap(nullptr, kLargestBuffer, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
    return;
  dprintf(STDERR_FILENO,
          "lockstep: this process has nearly used up its %zu MiB of address space; raise `ulimit "
          "-v`, or lower OMP_NUM_THREADS\n",
          static_cast<size_t>(limit.rlim_cur >> 20));
}

void WatchAddressLimit() {
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return;
  on_exit(
      [](int status, void* /*unused*/) {
        if (status == 1) NameAddressLimitIfReached();
      },
      nullptr);
  struct sigaction once{};
  once.sa_handler = [](int signal) {
    NameAddressLimitIfReached();
    raise(signal);
  };
  once.sa_flags = SA_RESETHAND;
  sigaction(SIGABRT, &once, nullptr);
}

void BeforeAnyLibrary(int /*argc*/, char** /*argv*/, char** environment) {
  MaskStopSignals(SIG_BLOCK);
  // A write past `ulimit -f` then fails, and its error names the file.
  std::signal(SIGXFSZ, [](int /*signal*/) {});
  RequireAPageOfSharedMemory();
  RemoveEmptyOpenMpMark();
  WatchAddressLimit();
  // UCX takes SIGHUP for its debug log, and a job would then outlive its terminal.
  hangup_was_ignored = IsIgnored(SIGHUP);
  TurnOffUcxHooks(environment);
}

[[gnu::used, gnu::section(".preinit_array")]] auto* const before_any_library = BeforeAnyLibrary;

}  // namespace

void UnblockStopSignals() { MaskStopSignals(SIG_UNBLOCK); }

void StopWithParentIfAsked() {
  constexpr const char* kVariable = "LOCKSTEP_STOP_WITH_PARENT";
  const std::optional<int> parent = IntegerFromEnvironment(kVariable);
  if (!parent.has_value()) return;
  unsetenv(kVariable);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != *parent) raise(SIGTERM);
}

void UndoStartUp() {
  RemoveEmptyOpenMpMark();
  std::signal(SIGHUP, hangup_was_ignored ? SIG_IGN : SIG_DFL);
  if (displaced_variable == nullptr) return;
  unsetenv("UCX_MEM_EVENTS");
  putenv(displaced_variable);
}

}  // namespace lockstep
