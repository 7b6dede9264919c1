// Work that is issued once and then run many times: a CUDA graph on a GPU. A CPU keeps a list of
// its kernels instead, which gains no speed, and lets its tests run all the logic that a GPU does.

#ifndef LOCKSTEP_OPS_ENGINE_RECORDING_H_
#define LOCKSTEP_OPS_ENGINE_RECORDING_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "ops/engine/allocator.h"
#include "ops/engine/error.h"

namespace lockstep {

// Whether to take a GPU's code paths: on one, in a recording, and with LOCKSTEP_REHEARSE_GPU=1.
bool ActsAsGpu(Device device);

// Rounds a count up to one of a few sizes, so that many batches have the same shapes.
int64_t CapacityFor(int64_t count, int sizes_per_doubling = 4);
// At least what CapacityFor, by default, may have added to reach `capacity`.
int64_t MostPaddingIn(int64_t capacity);

class Recording {
 public:
  // Calls `work` and keeps what it issues to `device`, none of which runs yet. Its tensors come
  // from `arena`. It throws what `work` throws, or NotRecordable.
  Recording(Device device, const std::shared_ptr<Arena>& arena, const std::function<void()>& work);

  // Every tensor that the work read or wrote, and that it did not make, must still be alive.
  void Replay() const;

 private:
  std::shared_ptr<Arena> arena_;
  std::vector<std::function<void()>> parts_;
};

// Its message is the cause, such as "Svd".
class NotRecordable : public Error {
 public:
  NotRecordable(std::string_view cause, bool is_for_padding)
      : Error(absl::FailedPreconditionError(cause)), is_for_padding_(is_for_padding) {}

  // Whether it might be recorded on tensors of exact sizes.
  bool is_for_padding() const { return is_for_padding_; }

 private:
  bool is_for_padding_;
};

// On this thread.
bool IsRecording();

// For work that needs the host each time. The recording fails even if the error is caught.
void RequireNotRecording(std::string_view cause, bool is_for_padding = false);

// Calls `action` now, or if this thread is recording, at this point of each replay.
void RunBetweenRecordings(std::function<void()> action);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_ENGINE_RECORDING_H_
