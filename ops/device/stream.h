#ifndef LOCKSTEP_OPS_DEVICE_STREAM_H_
#define LOCKSTEP_OPS_DEVICE_STREAM_H_

#include <cstddef>

#include "ops/device/device.h"

namespace lockstep {

// A cudaStream_t on a GPU; null on the CPU, where work runs as it is issued.
using StreamHandle = void*;

// Where this thread's operators go: the device's compute stream, unless a StreamScope is open.
// For a GPU, this also readies the thread to launch work there.
StreamHandle CurrentStream(Device device);

// Waits until the current stream is empty.
void Synchronize(Device device);

// Copies on the current stream of whichever side is a GPU. On return, the host's side has been
// written, or may be changed.
void CopyBytes(void* to, Device to_device, const void* from, Device from_device, size_t bytes);

// Sets `bytes` of the device's memory to zero, on its current stream.
void ZeroBytes(void* memory, Device device, size_t bytes);

// A second stream, for work that overlaps the compute stream's. The allocator reuses memory in the
// compute stream's order, so tensors used here must outlive that work.
class Stream {
 public:
  explicit Stream(Device device);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // Later work here starts after all that the current stream holds now.
  void FollowCurrent() const;
  // Later work on the current stream starts after all that this one holds now.
  void JoinCurrent() const;

 private:
  friend class StreamScope;
  Device device_;
  StreamHandle handle_;
};

// Sends this thread's work to `stream` while it lives.
class StreamScope {
 public:
  explicit StreamScope(const Stream& stream);
  ~StreamScope();
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;

 private:
  StreamHandle previous_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_STREAM_H_
