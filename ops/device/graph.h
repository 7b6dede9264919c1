// Work that is issued to the GPU once and then run many times, as CUDA graphs.

#ifndef LOCKSTEP_OPS_DEVICE_GRAPH_H_
#define LOCKSTEP_OPS_DEVICE_GRAPH_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "ops/base/error.h"
#include "ops/device/allocator.h"

namespace lockstep {

// Rounds a count up to one of a few sizes, so that many batches have the same shapes.
int64_t CapacityFor(int64_t count, int sizes_per_doubling = 4);
// At least what CapacityFor, by default, may have added to reach `capacity`.
int64_t MostPaddingIn(int64_t capacity);

class Graph {
 public:
  // Calls `work` and keeps what this thread issues to the GPU in it, none of which runs yet. Its
  // tensors come from `arena`. It throws what `work` throws, or NotCapturable.
  Graph(const std::shared_ptr<Arena>& arena, const std::function<void()>& work);

  // Every tensor that the work read or wrote, and that it did not make, must still be alive.
  void Replay() const;

 private:
  std::shared_ptr<Arena> arena_;
  std::vector<std::function<void()>> parts_;
};

// Its message is the cause, such as "Svd".
class NotCapturable : public Error {
 public:
  NotCapturable(std::string_view cause, bool is_for_padding)
      : Error(absl::FailedPreconditionError(cause)), is_for_padding_(is_for_padding) {}

  // Whether it might be recorded on tensors of exact sizes.
  bool is_for_padding() const { return is_for_padding_; }

 private:
  bool is_for_padding_;
};

// On this thread.
bool IsCapturing();

// For work that needs the host each time. The recording fails even if the error is caught.
void RequireNotCapturing(std::string_view cause, bool is_for_padding = false);

// Calls `action` now, or if this thread is recording, at this point of each replay.
void GraphBreak(std::function<void()> action);

// Waits for all of the GPU's streams, before memory that another library shares changes hands.
// This thread's recording fails, since a replay might use that memory.
void SynchronizeGpu();

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_GRAPH_H_
