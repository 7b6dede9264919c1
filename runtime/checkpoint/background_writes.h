#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_BACKGROUND_WRITES_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_BACKGROUND_WRITES_H_

#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <vector>

namespace lockstep {

// Memory for a copy of some of a checkpoint's bytes. It is no tensor's, so that it goes back to the
// system as soon as it is written.
std::shared_ptr<char> RoomForCopy(size_t bytes);

// The writes of one checkpoint, which run on a thread of their own, in the order they were added.
class BackgroundWrites {
 public:
  void Add(std::function<void()> write) { queued_.push_back(std::move(write)); }
  // Starts those that have been added. The last ones must have ended.
  void Start();
  // These two throw the error of a write that has failed.
  bool IsRunning();
  void Wait();

 private:
  std::vector<std::function<void()>> queued_;
  // Its destructor waits, so a job that fails still completes what it can.
  std::future<void> running_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_BACKGROUND_WRITES_H_
