#include "runtime/train/stop_signals.h"

#include <sysexits.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string_view>
#include <tuple>

#include "runtime/train/host.h"

namespace lockstep {
namespace {

std::atomic<int> unsaved_work = 0;
std::atomic<bool> stop_was_asked = false;
std::atomic<bool> was_interrupted = false;
bool speaks = true;

[[noreturn]] void End(std::string_view message, int status) {
  if (speaks) std::ignore = write(STDERR_FILENO, message.data(), message.size());
  std::_Exit(status);
}

void OnStopSignal(int signal) {
  if (signal == SIGINT && was_interrupted.exchange(true))
    End("\nlockstep: ended by a second Ctrl-C, without saving\n", 1);
  // Schedulers and launchers may each pass the same request on.
  if (stop_was_asked.exchange(true) || unsaved_work > 0) return;
  End("lockstep: stopped by a signal, with no unsaved steps\n", EX_TEMPFAIL);
}

}  // namespace

void HandleStopSignals() {
  speaks = DetectLaunch().rank == 0;
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
      std::signal(signal, OnStopSignal);
  }
}

UnsavedWork::UnsavedWork() { ++unsaved_work; }

UnsavedWork::~UnsavedWork() { --unsaved_work; }

bool StopWasAsked() { return stop_was_asked; }

}  // namespace lockstep
