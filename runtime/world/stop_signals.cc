#include "runtime/world/stop_signals.h"

#include <fcntl.h>
#include <poll.h>
#include <sysexits.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <string_view>
#include <tuple>

#include "comm/group/interruption.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

constexpr const char* kStoppedEarly = "stopped by a signal while not training";
constexpr time_t kSecondsToReachACollective = 3;

std::atomic<int> unsaved_work = 0;
std::atomic<int> training_scopes = 0;
std::atomic<bool> stop_was_asked = false;
std::atomic<bool> was_interrupted = false;
// A timer that ends this rank if, after a stop signal, it takes too long to reach a collective.
// Only a job of several ranks has one.
std::optional<timer_t> stop_deadline;

[[noreturn]] void End(std::string_view message, int status) {
  char line[128] = "lockstep: ";
  size_t size = std::string_view(line).size();
  size += message.copy(line + size, sizeof(line) - size - 1);
  line[size++] = '\n';
  AbandonIfStalled(STDERR_FILENO);
  std::ignore = write(STDERR_FILENO, line, size);
  std::_Exit(status);
}

void AskToStop() {
  if (unsaved_work > 0) {
    for (const int log : {STDOUT_FILENO, STDERR_FILENO}) AbandonIfStalled(log);
    return;
  }
  if (!stop_deadline.has_value()) End(kStoppedEarly, EX_TEMPFAIL);
  // Slurm kills all ranks when one ends without MPI_Finalize, and then reports that kill.
  internal::interruption = kStoppedEarly;
  const itimerspec once{.it_value = {.tv_sec = kSecondsToReachACollective}};
  timer_settime(*stop_deadline, 0, &once, nullptr);
}

void OnStopSignal(int signal) {
  if (signal == SIGINT && was_interrupted.exchange(true))
    End("ended by a second Ctrl-C, without saving", 1);
  const int interrupted_errno = errno;
  // A scheduler and a launcher may each pass on the same request, so only the first counts.
  if (!stop_was_asked.exchange(true)) AskToStop();
  errno = interrupted_errno;
}

sighandler_t HandlerOf(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action.sa_handler;
}

}  // namespace

void HandleStopSignals() {
  if (const TaskLaunch launch = DetectLaunch();
      launch.offers_mpi && launch.tasks > 1 && !stop_deadline.has_value()) {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD;
    event.sigev_notify_function = [](sigval /*unused*/) { End(kStoppedEarly, EX_TEMPFAIL); };
    if (timer_t timer{}; timer_create(CLOCK_MONOTONIC, &event, &timer) == 0) stop_deadline = timer;
  }
  // These signals get a handler that does nothing, since a child process would inherit SIG_IGN.
  for (const int signal : {SIGPIPE, SIGXFSZ}) {
    if (HandlerOf(signal) == SIG_DFL) std::signal(signal, [](int /*signal*/) {});
  }
  sigset_t taken;
  sigemptyset(&taken);
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1, SIGHUP}) {
    // A shell ignores SIGINT for any job in the background, but only nohup ignores SIGHUP.
    if (HandlerOf(signal) != SIG_DFL && (HandlerOf(signal) != SIG_IGN || signal == SIGHUP))
      continue;
    std::signal(signal, OnStopSignal);
    sigaddset(&taken, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &taken, nullptr);
}

UnsavedWork::UnsavedWork() { ++unsaved_work; }

UnsavedWork::~UnsavedWork() { --unsaved_work; }

bool StopWasAsked() { return stop_was_asked; }

TrainingScope::TrainingScope() { ++training_scopes; }

TrainingScope::~TrainingScope() { --training_scopes; }

bool IsTraining() { return training_scopes > 0; }

void AbandonIfStalled(int descriptor) {
  pollfd polled{descriptor, POLLOUT};
  int ready = 0;
  while ((ready = poll(&polled, 1, 1000)) < 0 && errno == EINTR) continue;
  if (ready != 0) return;
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  dup2(nowhere, descriptor);
  close(nowhere);
}

}  // namespace lockstep
