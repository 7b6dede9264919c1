// Graph capture: work that is issued to the GPU once and then replayed many times, as CUDA graphs.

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

// Rounds a count up to one of a few sizes, so that many batches have the same shapes and can share
// a captured graph.
int64_t CapacityFor(int64_t count, int sizes_per_doubling = 4);
// An upper bound on the padding that CapacityFor, with its default sizes, added to reach
// `capacity`.
int64_t MostPaddingIn(int64_t capacity);

// A captured piece of work: a series of CUDA graphs, with a host action at each GraphBreak.
class Graph {
 public:
  // Calls `work` and captures, without running it, what this thread issues to the GPU. The tensors
  // that `work` makes come from `arena`. Throws what `work` throws, or NotCapturable.
  Graph(const std::shared_ptr<Arena>& arena, const std::function<void()>& work);

  // Runs the captured work. Every tensor from outside that the work read or wrote must still be
  // alive.
  void Replay() const;

 private:
  std::shared_ptr<Arena> arena_;
  std::vector<std::function<void()>> parts_;
};

// Thrown when work cannot be captured in a Graph. The message is the cause, such as "Svd".
class NotCapturable : public Error {
 public:
  NotCapturable(std::string_view cause, bool is_for_padding)
      : Error(absl::FailedPreconditionError(cause)), is_for_padding_(is_for_padding) {}

  // Whether padding is the obstacle, so that capture might succeed on tensors of exact sizes.
  bool is_for_padding() const { return is_for_padding_; }

 private:
  bool is_for_padding_;
};

// Whether this thread is capturing a Graph.
bool IsCapturing();

// Throws NotCapturable if this thread is capturing a Graph. Work that needs the host on every run
// calls it. The capture fails even if the error is caught.
void RequireNotCapturing(std::string_view cause, bool is_for_padding = false);

// Calls `action` now or, if this thread is capturing a Graph, at this point of each replay.
void GraphBreak(std::function<void()> action);

// Waits for all of the GPU's streams, before memory shared with another library changes hands. If
// this thread is capturing a Graph, the capture fails, since a replay might use that memory.
void SynchronizeGpu();

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_GRAPH_H_
