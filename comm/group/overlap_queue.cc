#include "comm/group/overlap_queue.h"

#include <utility>

#include "ops/base/error.h"

namespace lockstep {

OverlapQueue::OverlapQueue(Device device) : stream_(device), worker_([this] { Work(); }) {}

OverlapQueue::~OverlapQueue() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  worker_.join();
  try {
    // The tasks' memory is about to return to the pool, which reuses it in the caller's order.
    stream_.JoinCurrent();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a GPU's error is sticky.
  }
}

void OverlapQueue::Submit(std::function<void()> task) {
  stream_.FollowCurrent();
  const std::scoped_lock lock(mutex_);
  if (failure_) return;
  tasks_.push_back(std::move(task));
  changed_.notify_all();
}

void OverlapQueue::Join() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return tasks_.empty(); });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  stream_.JoinCurrent();
}

void OverlapQueue::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closing_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const std::function<void()> task = std::move(tasks_.front());
    lock.unlock();
    try {
      const StreamScope scope(stream_);
      task();
      lock.lock();
      tasks_.pop_front();
    } catch (...) {
      lock.lock();
      failure_ = std::current_exception();
      tasks_.clear();
    }
    changed_.notify_all();
  }
}

}  // namespace lockstep
