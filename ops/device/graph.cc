#include "ops/device/graph.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "ops/device/activity.h"
#include "ops/device/backend.h"

namespace lockstep {
namespace {

constexpr int64_t kSmallestStep = 16;

struct Capture {
  GpuBackend& backend;
  StreamHandle stream;
  std::vector<std::function<void()>>& parts;
  std::optional<NotCapturable> refusal;

  void EndPart() const {
    const std::function<void(StreamHandle)> graph = backend.EndCapture(stream);
    if (!graph) return;
    parts.emplace_back([graph] {
      CountOne(&Activity::launches);
      graph(CurrentStream(Device::kCuda));
    });
  }
};

thread_local Capture* active_capture = nullptr;

}  // namespace

int64_t CapacityFor(int64_t count, int sizes_per_doubling) {
  const auto doubling = static_cast<int64_t>(std::bit_floor<uint64_t>(count));
  const int64_t step = std::max(doubling / sizes_per_doubling, kSmallestStep);
  return (std::max<int64_t>(count, 1) + step - 1) / step * step;
}

int64_t MostPaddingIn(int64_t capacity) { return std::max(capacity / 4, kSmallestStep); }

Graph::Graph(const std::shared_ptr<Arena>& arena, const std::function<void()>& work)
    : arena_(arena) {
  // Other threads go on using the compute stream, and their work must stay out of the graph.
  const Stream own_stream(Device::kCuda);
  const StreamScope on_own_stream(own_stream);
  Capture mine{CudaBackend(), CurrentStream(Device::kCuda), parts_};
  const ArenaScope scope(arena);
  mine.backend.BeginCapture(mine.stream);
  active_capture = &mine;
  const absl::Cleanup end = [&] {
    active_capture = nullptr;
    mine.backend.DropCapture(mine.stream);
  };
  try {
    work();
  } catch (...) {
    if (!mine.refusal.has_value()) throw;
  }
  if (mine.refusal.has_value()) throw NotCapturable(*mine.refusal);
  mine.EndPart();
}

void Graph::Replay() const {
  for (const std::function<void()>& part : parts_) part();
}

bool IsCapturing() { return active_capture != nullptr; }

void RequireNotCapturing(std::string_view cause, bool is_for_padding) {
  if (active_capture == nullptr) return;
  if (!active_capture->refusal.has_value()) active_capture->refusal.emplace(cause, is_for_padding);
  throw NotCapturable(cause, is_for_padding);
}

void GraphBreak(std::function<void()> action) {
  if (active_capture == nullptr) return action();
  active_capture->EndPart();
  active_capture->parts.push_back(std::move(action));
  active_capture->backend.BeginCapture(active_capture->stream);
}

void SynchronizeGpu() {
  if (active_capture == nullptr) return CudaBackend().SynchronizeDevice();
  if (!active_capture->refusal.has_value())
    active_capture->refusal.emplace("the end of a tensor that DLPack shares",
                                    /*is_for_padding=*/false);
  active_capture->backend.DropCapture(active_capture->stream);
  active_capture->backend.SynchronizeDevice();
  active_capture->backend.BeginCapture(active_capture->stream);
}

}  // namespace lockstep
