// The simulated CUDA runtime's functions for streams, events and graphs.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/simulator/counts.h"
#include "tests/simulator/cuda/calls.h"
#include "tests/simulator/executor.h"
#include "tests/simulator/memory.h"

namespace lockstep::simulator {
namespace {

using Works = std::vector<std::shared_ptr<const Work>>;

struct Capture {
  cudaStreamCaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  bool is_valid = true;
  Works works;
};

// The point that one cudaEventRecord marks. A wait keeps its Marker, so recording the event again
// does not move the wait.
struct Marker {
  std::atomic<bool> is_reached = false;
  std::chrono::steady_clock::time_point time;
};

}  // namespace
}  // namespace lockstep::simulator

// NOLINTBEGIN(readability-identifier-naming): CUDA's header names these, and leaves them open.
struct CUstream_st {
  int number;
  int device;
  std::atomic<bool> has_unawaited_work = false;
  std::optional<lockstep::simulator::Capture> capture;
};

struct CUevent_st {
  int device;
  bool has_time;
  std::shared_ptr<lockstep::simulator::Marker> marker;
};

struct CUgraph_st {
  int device;
  lockstep::simulator::Works works;
};

struct CUgraphExec_st {
  CUgraph_st graph;
  void* memory;
};
// NOLINTEND(readability-identifier-naming)

namespace lockstep::simulator {
namespace {

// Guards the set of streams, and their captures.
std::mutex& StreamsMutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

std::set<cudaStream_t>& LiveStreams() {
  static auto* const streams = new std::set<cudaStream_t>;
  return *streams;
}

cudaError_t RequireOwnDevice(const char* what, int device) {
  if (device == CurrentDevice()) return cudaSuccess;
  return Refuse(
      cudaErrorInvalidResourceHandle,
      absl::StrCat("a thread on device ", CurrentDevice(), " used ", what, " of device ", device));
}

// Stricter than CUDA, which has a default stream, and lets some calls use another device's stream.
cudaError_t RequireUsable(cudaStream_t stream) {
  if (const cudaError_t error = DeviceState()) return error;
  const std::scoped_lock lock(StreamsMutex());
  if (!LiveStreams().contains(stream))
    return Refuse(cudaErrorInvalidResourceHandle, "a stream is the default one, or destroyed");
  return RequireOwnDevice("a stream", stream->device);
}

// Fails, and invalidates the captures, if any stream for which `is_affected` holds is capturing.
cudaError_t ForbidInCapture(const char* call,
                            const std::function<bool(cudaStream_t)>& is_affected) {
  const std::scoped_lock lock(StreamsMutex());
  cudaError_t result = cudaSuccess;
  for (cudaStream_t stream : LiveStreams()) {
    std::optional<Capture>& capture = stream->capture;
    if (!capture.has_value() || !is_affected(stream)) continue;
    capture->is_valid = false;
    result = Refuse(cudaErrorStreamCaptureUnsupported, absl::StrCat(call, " during a capture"));
  }
  return result;
}

cudaError_t RequireNotCapturing(const char* call, cudaStream_t stream) {
  if (const cudaError_t error = RequireUsable(stream)) return error;
  return ForbidInCapture(call, [&](cudaStream_t other) { return other == stream; });
}

cudaError_t SubmitAll(cudaStream_t stream, const Works& works) {
  if (const cudaError_t error = RequireUsable(stream)) return error;
  {
    const std::scoped_lock lock(StreamsMutex());
    if (std::optional<Capture>& capture = stream->capture; capture.has_value()) {
      if (capture->thread != std::this_thread::get_id())
        return Refuse(cudaErrorStreamCaptureWrongThread, "another thread's work joined a capture");
      capture->works.insert(capture->works.end(), works.begin(), works.end());
      return Report(capture->is_valid ? cudaSuccess : cudaErrorStreamCaptureInvalidated);
    }
  }
  stream->has_unawaited_work = true;
  Executor::Get().Enqueue(stream->number, stream->device, works);
  return cudaSuccess;
}

bool IsReached(cudaEvent_t event) { return !event->marker || event->marker->is_reached; }

}  // namespace

cudaError_t Submit(cudaStream_t stream, Work work) {
  return SubmitAll(stream, {std::make_shared<const Work>(std::move(work))});
}

bool IsCapturing(cudaStream_t stream) {
  const std::scoped_lock lock(StreamsMutex());
  return LiveStreams().contains(stream) && stream->capture.has_value();
}

cudaError_t RequireRelaxedCaptures() {
  return ForbidInCapture("an allocation or a release", [](cudaStream_t stream) {
    return stream->capture.has_value() && stream->capture->mode != cudaStreamCaptureModeRelaxed;
  });
}

void CountWaitFor(cudaStream_t stream) {
  if (stream->has_unawaited_work.exchange(false)) AddToCount(&Counts::waits);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  if (const cudaError_t error = DeviceState()) return error;
  if (flags != cudaStreamNonBlocking)
    return Refuse(cudaErrorNotSupported, "only non-blocking streams are simulated");
  static int streams = 0;
  const std::scoped_lock lock(StreamsMutex());
  *stream = new CUstream_st{++streams, CurrentDevice()};
  LiveStreams().insert(*stream);
  return cudaSuccess;
}

// As in CUDA, work that is queued on a destroyed stream still runs.
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (const cudaError_t error = RequireNotCapturing("the end of a stream", stream)) return error;
  const std::scoped_lock lock(StreamsMutex());
  LiveStreams().erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (const cudaError_t error = RequireNotCapturing("a wait for the stream", stream)) return error;
  CountWaitFor(stream);
  return Report(Executor::Get().WaitForStream(stream->number));
}

cudaError_t cudaDeviceSynchronize() {
  const auto is_here = [](cudaStream_t stream) { return stream->device == CurrentDevice(); };
  if (const cudaError_t error = ForbidInCapture("a wait for the device", is_here)) return error;
  AddToCount(&Counts::waits);
  return Report(Executor::Get().WaitForDevice(CurrentDevice()));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  if (const cudaError_t error = DeviceState()) return error;
  *event = new CUevent_st{CurrentDevice(), (flags & cudaEventDisableTiming) == 0};
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return DeviceState();
}

// A graph of several streams is not simulated, so no event may be captured.
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (const cudaError_t error = RequireNotCapturing("an event", stream)) return error;
  if (const cudaError_t error = RequireOwnDevice("an event", event->device)) return error;
  const auto reach = [marker = event->marker = std::make_shared<Marker>()] {
    marker->time = std::chrono::steady_clock::now();
    marker->is_reached = true;
  };
  return Submit(stream, {.name = "an event", .run = reach, .operations = 0});
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (const cudaError_t error = RequireNotCapturing("a wait for an event", stream)) return error;
  if (!event->marker) return cudaSuccess;
  return Submit(stream, {.name = "a wait for an event",
                         .is_ready = [marker = event->marker] { return marker->is_reached.load(); },
                         .operations = 0});
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (const cudaError_t error = DeviceState()) return error;
  return IsReached(event) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (!IsReached(event)) AddToCount(&Counts::waits);
  return Report(Executor::Get().WaitUntil([&] { return IsReached(event); }));
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (const cudaError_t error = DeviceState()) return error;
  if (!start->marker || !end->marker || !start->has_time || !end->has_time)
    return Refuse(cudaErrorInvalidResourceHandle, "an event has no time");
  if (!IsReached(start) || !IsReached(end)) return Report(cudaErrorNotReady);
  *milliseconds =
      std::chrono::duration<float, std::milli>(end->marker->time - start->marker->time).count();
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  if (const cudaError_t error = RequireNotCapturing("a second capture", stream)) return error;
  const std::scoped_lock lock(StreamsMutex());
  stream->capture = {.mode = mode};
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = nullptr;
  if (const cudaError_t error = RequireUsable(stream)) return error;
  const std::scoped_lock lock(StreamsMutex());
  std::optional<Capture> capture = std::exchange(stream->capture, std::nullopt);
  if (!capture.has_value()) return Refuse(cudaErrorIllegalState, "no capture has begun");
  if (!capture->is_valid) return Report(cudaErrorStreamCaptureInvalidated);
  *graph = new CUgraph_st{stream->device, std::move(capture->works)};
  return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  if (nodes != nullptr) return Refuse(cudaErrorNotSupported, "a graph's nodes are only counted");
  *count = graph->works.size();
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

// A graph takes some of the device's memory, so instantiating one fails on a full device.
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  if (const cudaError_t error = DeviceState()) return error;
  if (const cudaError_t error = RequireOwnDevice("a graph", graph->device)) return error;
  void* const memory = AllocateOn(graph->device, 1024 * graph->works.size());
  if (memory == nullptr) return Report(cudaErrorMemoryAllocation);
  *executable = new CUgraphExec_st{*graph, memory};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  if (const cudaError_t error = RequireOwnDevice("a graph", executable->graph.device)) return error;
  return SubmitAll(stream, executable->graph.works);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  Release(executable->memory);
  delete executable;
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace lockstep::simulator
