#ifndef LOCKSTEP_COMM_GROUP_OVERLAP_QUEUE_H_
#define LOCKSTEP_COMM_GROUP_OVERLAP_QUEUE_H_

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "ops/device/stream.h"

namespace lockstep {

// Runs collectives in order on a thread and a stream of their own, beside the caller's work. MPI's
// non-blocking calls would not do: they make no progress in the background.
class OverlapQueue {
 public:
  explicit OverlapQueue(Device device);
  // Finishes what was submitted, since other ranks may be waiting in it.
  ~OverlapQueue();

  // Queues a task. On a GPU it runs after all work that the caller has issued so far.
  void Submit(std::function<void()> task);
  // Orders the caller's later work after all tasks. If a task threw, those after it were dropped,
  // and this rethrows its exception.
  void Join();

 private:
  void Work();

  Stream stream_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;  // The front stays until it is done.
  std::exception_ptr failure_;
  bool closing_ = false;
  std::thread worker_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GROUP_OVERLAP_QUEUE_H_
