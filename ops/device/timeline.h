// The profiler's source of times: which phase of a step a rank's device is in, and when. On a GPU
// the times are the stream's, not the host's.

#ifndef LOCKSTEP_OPS_DEVICE_TIMELINE_H_
#define LOCKSTEP_OPS_DEVICE_TIMELINE_H_

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "ops/device/backend.h"

namespace lockstep {

enum class Task : uint8_t {
  kIdle,
  kData,
  kForward,
  kBackward,
  kStatistics,
  kBucket,
  kExchange,
  kUpdate
};

constexpr const char* NameOf(Task task) {
  constexpr const char* kNames[] = {"between steps",    "data",   "forward",  "backward",
                                    "batch statistics", "bucket", "exchange", "update"};
  return kNames[static_cast<int>(task)];
}

constexpr std::array<const char*, 3> kLaneNames = {"step", "buckets", "next batch"};

struct Span {
  Task task = Task::kIdle;
  // The row of the trace that shows this span, as an index into kLaneNames.
  int lane = 0;
  // The span's start and end on SecondsNow's clock.
  double begin = 0;
  double end = 0;
};

// Collects the tasks that the thread that made it begins, as timed spans.
class Timeline {
 public:
  explicit Timeline(Device device);
  ~Timeline();
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  // A detailed timeline also collects work on other threads, and separates forward from backward in
  // a replayed graph.
  void set_detailed(bool detailed) { detailed_ = detailed; }

  // Waits for the device, and returns the spans that have ended since the last call, lane by lane.
  std::vector<Span> Take();

  // Ends the current task and begins `task` on this thread's timeline, if it has one. During graph
  // capture, the change takes effect at this point of each replay.
  static void Begin(Task task);
  // Runs `work` as `task`, and then returns to the task before. Not for use during graph capture.
  static void During(Task task, const std::function<void()>& work);
  // Wraps `work` so that a background thread can run it as `task`, in a lane of its own on this
  // thread's timeline. Only one thread may run each kind of task.
  static std::function<void()> Aside(Task task, std::function<void()> work);

 private:
  struct Lane {
    void Begin(Task task, Device device);

    std::mutex mutex;
    std::unique_ptr<StreamClock> clock;
    // The task that began at each of the clock's marks.
    std::vector<Task> tasks;
    Task current = Task::kIdle;
    Span open;
  };

  const Device device_;
  std::array<Lane, kLaneNames.size()> lanes_;
  bool detailed_ = false;
  Timeline* outer_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_TIMELINE_H_
