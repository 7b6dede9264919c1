#include "tests/simulator/executor.h"

#include <omp.h>
#include <xmmintrin.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/simulator/counts.h"
#include "tests/simulator/memory.h"
#include "tests/simulator/settings.h"

namespace lockstep::simulator {
namespace {

constexpr std::chrono::milliseconds kLateness(5);
constexpr std::chrono::microseconds kPollInterval(100);
constexpr size_t kQueueLength = 1024;

// A GPU shares no signals, threads or floating-point mode with the thread that first used it.
void DetachFromHost() {
  sigset_t signals;
  sigfillset(&signals);
  sigdelset(&signals, SIGSEGV);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  omp_set_num_threads(1);
  _mm_setcsr(_MM_MASK_MASK);
}

cudaError_t CheckAndRun(const Work& work, int device) {
  for (const auto [address, size] : work.touches) {
    if (const char* const cause = WhyUnreachable(device, address, size)) {
      Explain(absl::StrCat(work.name, " on device ", device, " was given ", cause));
      return cudaErrorIllegalAddress;
    }
  }
  try {
    if (work.operations > 0 || !work.touches.empty()) AllowDeviceAccess(true);
    if (work.run) work.run();
  } catch (const DeviceError& error) {
    Explain(error.cause);
    return error.code;
  }
  return cudaSuccess;
}

}  // namespace

Executor& Executor::Get() {
  static auto* const executor = new Executor;
  return *executor;
}

Executor::Executor() : random_(Setting("SEED", 1)) {
  std::thread([this] { Loop(); }).detach();
}

void Executor::Inject(Mishap mishap) {
  const std::scoped_lock lock(mutex_);
  injected_ = mishap;
}

Executor::Mishap Executor::MishapOf(const Work& work, int device) {
  static const int64_t faulty_device = Setting("FAULTY_DEVICE", 0);
  static const int64_t fault_after = Setting("FAULT_AFTER", INT64_MAX);
  static const int64_t hang_after = Setting("HANG_AFTER", INT64_MAX);
  if (work.operations == 0) return Mishap::kNone;
  operations_ += work.operations;
  if (VisibleDevices()[device] == faulty_device) {
    if (operations_ > fault_after) return Mishap::kFault;
    // No hang is injected into a collective, where no rank could tell it from a network failure.
    if (operations_ > hang_after && !work.is_ready) return Mishap::kHang;
  }
  return std::exchange(injected_, Mishap::kNone);
}

void Executor::Enqueue(int stream, int device, std::span<const std::shared_ptr<const Work>> works) {
  std::unique_lock lock(mutex_);
  if (sticky_error_ != cudaSuccess || works.empty()) return;
  if (queues_.empty()) has_news_.notify_one();
  std::deque<Queued>& queue = queues_[stream];
  for (const auto& work : works) {
    AddToCount(&Counts::operations, work->operations);
    queue.push_back({work, ++last_queued_, device, MishapOf(*work, device)});
  }
  if (queue.size() <= kQueueLength) return;
  lock.unlock();
  WaitUntil([&] { return !queues_.contains(stream) || queues_[stream].size() < kQueueLength / 2; });
}

cudaError_t Executor::WaitUntil(const std::function<bool()>& is_done) {
  std::unique_lock lock(mutex_);
  if (sticky_error_ != cudaSuccess || is_done()) return sticky_error_;
  Waiter waiter{is_done};
  waiters_.push_back(&waiter);
  has_news_.notify_one();
  has_released_.wait(lock, [&] { return waiter.may_go || hangs_; });
  if (waiter.may_go) return sticky_error_;
  // CUDA spins while it waits, so a hang looks like work to the system.
  lock.unlock();
  while (true) std::this_thread::yield();
}

bool Executor::HasQueued(int64_t last, const std::function<bool(int, int)>& is_awaited) const {
  return std::ranges::any_of(queues_, [&](const auto& entry) {
    const Queued& front = entry.second.front();
    return front.number <= last && is_awaited(entry.first, front.device);
  });
}

cudaError_t Executor::WaitForStream(int stream) {
  const int64_t last = last_queued_;
  return WaitUntil([&] { return !HasQueued(last, [&](int it, int) { return it == stream; }); });
}

cudaError_t Executor::WaitForDevice(int device) {
  const int64_t last = last_queued_;
  return WaitUntil([&] { return !HasQueued(last, [&](int, int it) { return it == device; }); });
}

void Executor::Loop() {
  using Clock = std::chrono::steady_clock;
  DetachFromHost();
  std::unique_lock lock(mutex_);
  for (Clock::time_point due; !hangs_;) {
    if (queues_.empty()) {
      has_news_.wait(lock, [&] { return !queues_.empty(); });
      due = Clock::now() + kLateness;
    }
    if (Clock::now() >= due) {
      last_due_ = last_queued_;
      due = Clock::now() + kLateness;
    }
    RunSome(lock);
    // Device memory is protected before any waiter goes on, so that a host access still faults
    // then.
    AllowDeviceAccess(false);
    if (ReleaseWaiters() || queues_.empty()) continue;
    const bool awaits_peer =
        !waiters_.empty() || HasQueued(last_due_, [](int, int) { return true; });
    has_news_.wait_until(lock, awaits_peer ? Clock::now() + kPollInterval : due);
  }
  has_released_.notify_all();
}

void Executor::RunSome(std::unique_lock<std::mutex>& lock) {
  if (waiters_.empty() && !HasQueued(last_due_, [](int, int) { return true; })) return;
  std::vector<int> order;
  order.reserve(queues_.size());
  for (const auto& [stream, queue] : queues_) order.push_back(stream);
  std::ranges::shuffle(order, random_);
  const auto can_run = [&](int stream) {
    const auto found = queues_.find(stream);
    if (found == queues_.end()) return false;
    const Queued& front = found->second.front();
    return (!waiters_.empty() || front.number <= last_due_) &&
           (!front.work->is_ready || front.work->is_ready());
  };
  while (!hangs_ && std::ranges::none_of(waiters_, [](Waiter* it) { return it->is_done(); })) {
    const auto stream = std::ranges::find_if(order, can_run);
    if (stream == order.end()) return;
    std::deque<Queued>& queue = queues_[*stream];
    RunFront(queue, lock);
    if (queue.empty()) queues_.erase(*stream);
    if (sticky_error_ != cudaSuccess) queues_.clear();
  }
}

void Executor::RunFront(std::deque<Queued>& queue, std::unique_lock<std::mutex>& lock) {
  const Queued front = queue.front();
  hangs_ = front.mishap == Mishap::kHang;
  if (hangs_) return;
  lock.unlock();
  const cudaError_t result = front.mishap == Mishap::kFault
                                 ? cudaErrorIllegalAddress
                                 : CheckAndRun(*front.work, front.device);
  lock.lock();
  sticky_error_ = result;
  queue.pop_front();
}

bool Executor::ReleaseWaiters() {
  const size_t released = std::erase_if(waiters_, [&](Waiter* waiter) {
    return waiter->may_go = sticky_error_ != cudaSuccess || waiter->is_done();
  });
  if (released > 0) has_released_.notify_all();
  return released > 0;
}

void InjectFault() { Executor::Get().Inject(Executor::Mishap::kFault); }

void InjectHang() { Executor::Get().Inject(Executor::Mishap::kHang); }

}  // namespace lockstep::simulator
