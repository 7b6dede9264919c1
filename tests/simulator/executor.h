#ifndef LOCKSTEP_TESTS_SIMULATOR_EXECUTOR_H_
#define LOCKSTEP_TESTS_SIMULATOR_EXECUTOR_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <span>
#include <vector>

#include "tests/simulator/work.h"

namespace lockstep::simulator {

// The thread that runs the work of all simulated devices. Work starts when the host waits, or else
// some milliseconds late. Each time, the streams run in a new seeded random order.
class Executor {
 public:
  // The process's Executor. It is never destroyed, since static tensors may outlive any destructor.
  static Executor& Get();

  // Queues work on the stream that the number `stream` names. It blocks while the queue is full, as
  // CUDA does.
  void Enqueue(int stream, int device, std::span<const std::shared_ptr<const Work>> works);

  // Each of the waits returns the device's sticky error, if there is one by then.
  cudaError_t WaitUntil(const std::function<bool()>& is_done);
  cudaError_t WaitForStream(int stream);
  cudaError_t WaitForDevice(int device);

  cudaError_t sticky_error() const { return sticky_error_; }

  enum class Mishap : uint8_t { kNone, kFault, kHang };
  // Makes the next operation that is queued fault or hang.
  void Inject(Mishap mishap);

 private:
  struct Queued {
    std::shared_ptr<const Work> work;
    int64_t number;
    int device;
    Mishap mishap;
  };
  struct Waiter {
    const std::function<bool()>& is_done;
    bool may_go = false;
  };

  Executor();
  Mishap MishapOf(const Work& work, int device);
  // Whether any queued work with a sequence number up to `last` passes `is_awaited`.
  bool HasQueued(int64_t last, const std::function<bool(int stream, int device)>& is_awaited) const;
  void Loop();
  // Runs queued work until a waiter may go on, or nothing more can run.
  void RunSome(std::unique_lock<std::mutex>& lock);
  void RunFront(std::deque<Queued>& queue, std::unique_lock<std::mutex>& lock);
  bool ReleaseWaiters();

  std::mutex mutex_;
  std::condition_variable has_news_;
  std::condition_variable has_released_;
  // The queue of each stream that has work.
  std::map<int, std::deque<Queued>> queues_;
  std::vector<Waiter*> waiters_;
  std::mt19937_64 random_;
  std::atomic<int64_t> last_queued_ = 0;
  // Work up to this sequence number has been queued long enough to run although nobody waits for
  // it.
  int64_t last_due_ = 0;
  int64_t operations_ = 0;
  Mishap injected_ = Mishap::kNone;
  bool hangs_ = false;
  std::atomic<cudaError_t> sticky_error_ = cudaSuccess;
};

}  // namespace lockstep::simulator

#endif  // LOCKSTEP_TESTS_SIMULATOR_EXECUTOR_H_
