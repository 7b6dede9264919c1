#ifndef LOCKSTEP_OPS_DEVICE_STREAM_H_
#define LOCKSTEP_OPS_DEVICE_STREAM_H_

#include <cstddef>

#include "ops/device/device.h"

namespace lockstep {

// A device's stream: a cudaStream_t on a GPU, and null on the CPU, where work runs as it is issued.
using StreamHandle = void*;

// The stream on which this thread's operators run: the device's compute stream, unless a
// StreamScope is open. For a GPU, the call also sets this thread's current CUDA device.
StreamHandle CurrentStream(Device device);

// Waits until the current stream is empty.
void Synchronize(Device device);

// Copies memory on the current stream of whichever side is a GPU. On return, a host destination has
// been written, and a host source may be changed.
void CopyBytes(void* to, Device to_device, const void* from, Device from_device, size_t bytes);

// Sets `bytes` of the device's memory to zero, on its current stream.
void ZeroBytes(void* memory, Device device, size_t bytes);

// A side stream, for work that overlaps the compute stream's. The allocator reuses memory in the
// compute stream's order, so tensors used on a side stream must outlive its work.
class Stream {
 public:
  explicit Stream(Device device);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // Makes later work on this stream wait for all work now queued on the current stream.
  void FollowCurrent() const;
  // Makes later work on the current stream wait for all work now queued on this stream.
  void JoinCurrent() const;

 private:
  friend class StreamScope;
  Device device_;
  StreamHandle handle_;
};

// Makes `stream` this thread's current stream for the scope's lifetime.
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
