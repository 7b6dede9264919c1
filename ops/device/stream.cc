#include "ops/device/stream.h"

#include <map>
#include <mutex>
#include <utility>

#include "ops/device/activity.h"
#include "ops/device/backend.h"
#include "ops/device/foreign_stream.h"
#include "ops/device/graph.h"

namespace lockstep {
namespace {

thread_local StreamHandle scoped_stream = nullptr;
thread_local std::optional<StreamHandle> foreign_stream;

std::shared_ptr<Arena> ArenaOfStream(StreamHandle stream) {
  static std::mutex mutex;
  static auto* const arenas = new std::map<StreamHandle, std::shared_ptr<Arena>>;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Arena>& arena = (*arenas)[stream];
  if (arena == nullptr) arena = MakeArenaOfNewMemory(Device::kCuda);
  return arena;
}

}  // namespace

StreamHandle CurrentStream(Device device) {
  if (device == Device::kCpu) return nullptr;
  // CUDA keeps a current device for each thread, and a launch must find it to be the stream's.
  CudaBackend().AttachThread();
  if (scoped_stream != nullptr) return scoped_stream;
  if (foreign_stream.has_value()) return *foreign_stream;
  static StreamHandle compute_stream = CudaBackend().CreateStream();
  return compute_stream;
}

void Synchronize(Device device) { BackendOf(device).Synchronize(CurrentStream(device)); }

void CopyBytes(void* to, Device to_device, const void* from, Device from_device, size_t bytes) {
  if (bytes == 0) return;
  if (to_device != from_device) RequireNotCapturing("a copy between the host and the device");
  CountOne(&Activity::launches);
  const Device device = to_device == Device::kCpu ? from_device : to_device;
  BackendOf(device).Copy(to, from, bytes, CurrentStream(device));
  if (to_device == from_device) return;
  if (to_device == Device::kCpu || CudaBackend().IsPinned(from)) Synchronize(device);
}

void ZeroBytes(void* memory, Device device, size_t bytes) {
  CountOne(&Activity::launches);
  BackendOf(device).Zero(memory, bytes, CurrentStream(device));
}

Stream::Stream(Device device) : device_(device), handle_(BackendOf(device).CreateStream()) {}

Stream::~Stream() { BackendOf(device_).DestroyStream(handle_); }

void Stream::FollowCurrent() const { BackendOf(device_).WaitFor(handle_, CurrentStream(device_)); }

void Stream::JoinCurrent() const { BackendOf(device_).WaitFor(CurrentStream(device_), handle_); }

StreamScope::StreamScope(const Stream& stream)
    : previous_(std::exchange(scoped_stream, stream.handle_)) {}

StreamScope::~StreamScope() { scoped_stream = previous_; }

ForeignStreamScope::ForeignStreamScope(StreamHandle stream)
    : arena_(ArenaOfStream(stream)), previous_(std::exchange(foreign_stream, stream)) {}

ForeignStreamScope::~ForeignStreamScope() { foreign_stream = previous_; }

}  // namespace lockstep
