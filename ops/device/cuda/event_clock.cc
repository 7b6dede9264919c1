#include "ops/device/cuda/event_clock.h"

#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

#include <cmath>
#include <utility>

#include "ops/device/activity.h"
#include "ops/device/cuda/check.h"

namespace lockstep::cuda {
namespace {

class EventClock final : public StreamClock {
 public:
  void Mark(StreamHandle stream, const char* name) override {
    if (std::exchange(is_in_range_, name != nullptr)) nvtxRangePop();
    if (is_in_range_) nvtxRangePushA(name);
    Record(stream);
  }

  // CUDA events give only the time between them, so the host waits for one more event and reads its
  // own clock then.
  std::vector<double> Read(StreamHandle stream) override {
    std::vector<double> times(used_);
    if (times.empty()) return times;
    const GpuCall call;
    Check(cudaEventSynchronize(events_[used_ - 1].get()), "finish its work");
    const auto [anchor, now] = Anchor(stream);
    for (size_t i = 0; i < times.size(); ++i) {
      float milliseconds = 0;
      Check(cudaEventElapsedTime(&milliseconds, events_[i].get(), anchor), "time an event");
      times[i] = now - milliseconds / 1e3;
    }
    used_ = 0;
    return times;
  }

 private:
  // An event and its time by SecondsNow. A busy host may be late in reading its clock, so this
  // keeps the quickest of several tries.
  std::pair<cudaEvent_t, double> Anchor(StreamHandle stream) {
    constexpr int kTries = 20;
    std::pair<cudaEvent_t, double> best;
    double shortest = INFINITY;
    for (int tries = 0; tries < kTries; ++tries) {
      const double before = SecondsNow();
      cudaEvent_t event = Record(stream);
      Check(cudaEventSynchronize(event), "finish its work");
      const double after = SecondsNow();
      if (after - before >= shortest) continue;
      shortest = after - before;
      best = {event, after};
    }
    return best;
  }

  cudaEvent_t Record(StreamHandle stream) {
    if (used_ == events_.size()) {
      cudaEvent_t made = nullptr;
      Check(cudaEventCreate(&made), "create an event");
      events_.emplace_back(made, cudaEventDestroy);
    }
    cudaEvent_t event = events_[used_++].get();
    Check(cudaEventRecord(event, static_cast<cudaStream_t>(stream)), "record an event");
    return event;
  }

  std::vector<std::shared_ptr<CUevent_st>> events_;
  size_t used_ = 0;
  bool is_in_range_ = false;
};

}  // namespace

std::unique_ptr<StreamClock> MakeEventClock() { return std::make_unique<EventClock>(); }

}  // namespace lockstep::cuda
