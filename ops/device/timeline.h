// What a rank's device is busy with, and when. On a GPU the times are the stream's, not the host's.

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
  // Among kLaneNames.
  int lane = 0;
  // By SecondsNow.
  double begin = 0;
  double end = 0;
};

// While it lives, it keeps the tasks of the thread that made it.
class Timeline {
 public:
  explicit Timeline(Device device);
  ~Timeline();
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  // In detail, it also keeps work on other threads, and tells forward from backward in a replay.
  void set_detailed(bool detailed) { detailed_ = detailed; }

  // Waits for the device. Gives the spans that have ended since the last call, lane by lane.
  std::vector<Span> Take();

  // These act on this thread's timeline, if it has one. A task ends when the next begins. In a
  // recording, that happens at this point of each replay.
  static void Begin(Task task);
  // Not for recordings: it goes back to the task before.
  static void During(Task task, const std::function<void()>& work);
  // `work`, for the one other thread that does this kind of task.
  static std::function<void()> Aside(Task task, std::function<void()> work);

 private:
  struct Lane {
    void Begin(Task task, Device device);

    std::mutex mutex;
    std::unique_ptr<StreamClock> clock;
    // That which each of the clock's marks began.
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
