#include "ops/device/cuda/event_clock.h"

#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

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
    cudaEvent_t anchor = Record(stream);
    Check(cudaEventSynchronize(anchor), "finish its work");
    const double now = SecondsNow();
    for (size_t i = 0; i < times.size(); ++i) {
      float milliseconds = 0;
      Check(cudaEventElapsedTime(&milliseconds, events_[i].get(), anchor), "time an event");
      times[i] = now - milliseconds / 1e3;
    }
    used_ = 0;
    return times;
  }

 private:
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
