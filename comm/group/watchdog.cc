#include "comm/group/watchdog.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "comm/transport/transport.h"
#include "ops/base/stopwatch.h"
#include "ops/device/activity.h"

namespace lockstep {
namespace {

constexpr std::chrono::milliseconds kTick(50);

double SecondsOn(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// How long the process's other threads have been all but idle.
class IdleMeter {
 public:
  double Read() {
    const double used = SecondsOn(CLOCK_PROCESS_CPUTIME_ID) - SecondsOn(CLOCK_THREAD_CPUTIME_ID);
    const double passed = since_read_.Lap();
    idle_for_ = used - std::exchange(used_, used) > 0.01 * passed ? 0 : idle_for_ + passed;
    return idle_for_;
  }

 private:
  Stopwatch since_read_;
  double used_ = 0;
  double idle_for_ = 0;
};

// Whether one call has been pending since `finished` was last brought up to date here.
bool IsHeldUpByGpu(int64_t& finished) {
  const int64_t before = std::exchange(finished, GpuCall::finished());
  return finished == before && GpuCall::pending() > 0;
}

bool IsExcused(TimeoutPolicy policy, double idle_for, double timeout) {
  if (policy == TimeoutPolicy::kWhileBusy) return idle_for == 0;
  if (policy == TimeoutPolicy::kLong) return idle_for < 10 * timeout;
  return policy == TimeoutPolicy::kEndless;
}

}  // namespace

Watchdog::Watchdog(double timeout_seconds, std::string self)
    : timeout_(timeout_seconds),
      self_(std::move(self)),
      clock_([this](const std::stop_token& stop) { KeepTime(stop); }) {}

Watchdog::~Watchdog() { Disconnect(); }

void Watchdog::Connect(int rank, std::vector<std::string> hosts,
                       std::unique_ptr<HeartbeatChannel> channel) {
  const std::scoped_lock lock(mutex_);
  heartbeats_ = std::jthread([this, rank, peers = detector_.emplace(rank, std::move(hosts)).Peers(),
                              channel = std::move(channel)](const std::stop_token& stop) {
    ExchangeHeartbeats(stop, rank, peers, *channel);
  });
}

void Watchdog::Disconnect() {
  heartbeats_ = {};
  asynchronous_ = nullptr;
  const std::scoped_lock lock(mutex_);
  detector_.reset();
}

void Watchdog::KeepTime(const std::stop_token& stop) {
  Stopwatch stopwatch;
  double waited = 0;
  double waited_for_gpu = 0;
  int64_t gpu_calls = 0;
  std::unique_lock lock(mutex_);
  for (int64_t seen = 0; !stop.stop_requested(); seen = progress_) {
    stopped_.wait_for(lock, stop, kTick, [] { return false; });
    const double seconds = stopwatch.LapAwake();
    waited = waiting_in_ && progress_ == seen ? waited + seconds : 0;
    std::optional<std::string> verdict = failure_;
    if (!verdict.has_value() && detector_.has_value())
      verdict = detector_->Verdict(seconds, timeout_);
    if (!detector_.has_value() && waited >= timeout_) {
      verdict = absl::StrCat(self_, " has waited ", timeout_, " s for the others in ",
                             waiting_in_(), ". A rank that does not say so too is at fault");
    }
    waited_for_gpu = IsHeldUpByGpu(gpu_calls) ? waited_for_gpu + seconds : 0;
    if (!detector_.has_value() && !waiting_in_ && waited_for_gpu >= timeout_)
      verdict = absl::StrCat(self_, " ", GpuIsStuck(timeout_));
    if (!verdict.has_value()) continue;
    lock.unlock();
    GiveUp(*verdict);
  }
}

void Watchdog::ExchangeHeartbeats(const std::stop_token& stop, int rank,
                                  const std::vector<int>& peers, HeartbeatChannel& channel) {
  IdleMeter idle;
  Stopwatch since_sent;
  while (!stop.stop_requested()) {
    if (since_sent.seconds() >= std::min(timeout_ / 10, 1.0) || gave_up_) {
      since_sent.Lap();
      const Heartbeat heartbeat = OwnHeartbeat(rank, idle.Read());
      for (const int peer : peers) channel.Send(peer, heartbeat);
    }
    ReceiveHeartbeats(channel);
    std::unique_lock lock(mutex_);
    stopped_.wait_for(lock, stop, kTick, [] { return false; });
  }

  // MPI must not end with messages on their way, so each side reads up to the other's last.
  const Heartbeat last{.rank = rank, .farewell = Heartbeat::Farewell::kFinished};
  for (std::vector<int> untold = peers;; std::this_thread::sleep_for(kTick / 50)) {
    std::erase_if(untold, [&](int peer) { return channel.Send(peer, last); });
    ReceiveHeartbeats(channel);
    const std::scoped_lock lock(mutex_);
    if (untold.empty() && (!detector_.has_value() || detector_->AllPeersHaveFinished())) return;
  }
}

Heartbeat Watchdog::OwnHeartbeat(int rank, double idle_for) {
  if (gave_up_) return {.rank = rank, .farewell = Heartbeat::Farewell::kGaveUp};
  std::string waiting_in;
  try {
    Transport* const transport = asynchronous_;
    if (transport != nullptr && transport->IsBusy()) waiting_in = "a collective on the GPU";
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    failure_ = absl::StrCat(self_, ": ", error.what());
  }

  // Inside a collective the GPU waits for other ranks. Elsewhere no TimeoutPolicy excuses it.
  const bool waits_for_gpu = IsHeldUpByGpu(gpu_calls_) && waiting_in.empty();

  const std::scoped_lock lock(mutex_);
  if (waiting_in_) waiting_in = waiting_in_();
  Heartbeat heartbeat{
      .rank = rank,
      .progress = progress_,
      .is_working = waiting_in.empty() && !waits_for_gpu && IsExcused(policy_, idle_for, timeout_),
      .waits_for_gpu = waits_for_gpu};
  waiting_in.copy(heartbeat.waiting_in.data(), heartbeat.waiting_in.size() - 1);
  if (detector_.has_value()) detector_->Hear(heartbeat);
  return heartbeat;
}

void Watchdog::ReceiveHeartbeats(HeartbeatChannel& channel) {
  while (const std::optional<Heartbeat> heartbeat = channel.Receive()) {
    const std::scoped_lock lock(mutex_);
    if (heartbeat->farewell == Heartbeat::Farewell::kGaveUp) failure_ = "";
    if (detector_.has_value()) detector_->Hear(*heartbeat);
  }
}

void Watchdog::GiveUp(const std::string& message) {
  // An alarm ends the process even if writing the message or aborting the transport blocks.
  std::signal(SIGALRM, [](int /*signal*/) { std::_Exit(1); });
  alarm(2);
  const std::string line = absl::StrCat("lockstep: ", message, "\n");
  if (!message.empty()) std::ignore = write(STDERR_FILENO, line.data(), line.size());
  gave_up_ = true;
  // Gives the last heartbeat time to leave.
  std::this_thread::sleep_for(4 * kTick);
  if (Transport* const transport = asynchronous_) transport->Abort();
  std::_Exit(1);
}

Watchdog::Wait::Wait(Watchdog* watchdog, std::function<std::string()> describe)
    : watchdog_(watchdog), describe_(std::move(describe)) {
  Swap();
}

Watchdog::Wait::~Wait() { Swap(); }

void Watchdog::Wait::Swap() {
  if (watchdog_ == nullptr) return;
  const std::scoped_lock lock(watchdog_->mutex_);
  watchdog_->waiting_in_.swap(describe_);
  ++watchdog_->progress_;
}

Watchdog::Allow::Allow(Watchdog* watchdog, TimeoutPolicy policy) : watchdog_(watchdog) {
  if (watchdog_ != nullptr) previous_ = watchdog_->policy_.exchange(policy);
}

Watchdog::Allow::~Allow() {
  if (watchdog_ != nullptr) watchdog_->policy_ = previous_;
}

}  // namespace lockstep
