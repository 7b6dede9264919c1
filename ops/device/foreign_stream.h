#ifndef LOCKSTEP_OPS_DEVICE_FOREIGN_STREAM_H_
#define LOCKSTEP_OPS_DEVICE_FOREIGN_STREAM_H_

#include <memory>
#include <optional>

#include "ops/device/allocator.h"
#include "ops/device/stream.h"

namespace lockstep {

// An arena that never takes a block from the pool's cache, which the compute stream may still use.
std::shared_ptr<Arena> MakeArenaOfNewMemory(Device device);

// Runs this thread's GPU work on another library's stream, where null is CUDA's default stream.
// Each such stream has a memory pool of its own, as in PyTorch, so memory that is released with
// work still queued on that stream is reused only behind that work.
class ForeignStreamScope {
 public:
  explicit ForeignStreamScope(StreamHandle stream);
  ~ForeignStreamScope();
  ForeignStreamScope(const ForeignStreamScope&) = delete;
  ForeignStreamScope& operator=(const ForeignStreamScope&) = delete;

 private:
  const ArenaScope arena_;
  const std::optional<StreamHandle> previous_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_FOREIGN_STREAM_H_
