#include "ops/device/timeline.h"

#include <utility>

#include "ops/device/graph.h"

namespace lockstep {
namespace {

thread_local Timeline* open_timeline = nullptr;

}  // namespace

Timeline::Timeline(Device device) : device_(device), outer_(std::exchange(open_timeline, this)) {
  for (Lane& lane : lanes_) {
    lane.clock = BackendOf(device).MakeClock();
    lane.open = {.lane = static_cast<int>(&lane - lanes_.data()), .begin = SecondsNow()};
  }
}

Timeline::~Timeline() { open_timeline = outer_; }

void Timeline::Lane::Begin(Task task, Device device) {
  const std::scoped_lock lock(mutex);
  if (task == current) return;
  clock->Mark(CurrentStream(device), task == Task::kIdle ? nullptr : NameOf(task));
  tasks.push_back(current = task);
}

std::vector<Span> Timeline::Take() {
  std::vector<Span> spans;
  for (Lane& lane : lanes_) {
    const std::scoped_lock lock(lane.mutex);
    const std::vector<double> times = lane.clock->Read(CurrentStream(device_));
    for (size_t i = 0; i < times.size(); ++i) {
      lane.open.end = times[i];
      spans.push_back(std::exchange(lane.open, {lane.tasks[i], lane.open.lane, times[i]}));
    }
    lane.tasks.clear();
  }
  return spans;
}

void Timeline::Begin(Task task) {
  Timeline* const timeline = open_timeline;
  if (timeline == nullptr) return;
  // Each mark splits a captured graph, and so costs a launch in every replay.
  const bool is_detail = task == Task::kForward || task == Task::kBackward;
  if (is_detail && !timeline->detailed_ && IsCapturing()) return;
  GraphBreak([timeline, task] { timeline->lanes_[0].Begin(task, timeline->device_); });
}

void Timeline::During(Task task, const std::function<void()>& work) {
  const Task before = open_timeline == nullptr ? Task::kIdle : open_timeline->lanes_[0].current;
  Begin(task);
  work();
  Begin(before);
}

std::function<void()> Timeline::Aside(Task task, std::function<void()> work) {
  if (open_timeline == nullptr || !open_timeline->detailed_) return work;
  Lane& lane = open_timeline->lanes_[task == Task::kBucket ? 1 : 2];
  return [&lane, task, device = open_timeline->device_, work = std::move(work)] {
    lane.Begin(task, device);
    work();
    lane.Begin(Task::kIdle, device);
  };
}

}  // namespace lockstep
