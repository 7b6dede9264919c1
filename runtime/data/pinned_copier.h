#ifndef LOCKSTEP_RUNTIME_DATA_PINNED_COPIER_H_
#define LOCKSTEP_RUNTIME_DATA_PINNED_COPIER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "runtime/data/flat_batch.h"

namespace lockstep {

// Sends all tensors of a batch to the GPU in one copy, through pinned memory.
class PinnedCopier {
 public:
  // Allocates the GPU memory for the next batch. Call it on the compute stream's thread, since the
  // pool reuses memory in that stream's order.
  Tensor Reserve();

  // Queues the copy into `room` on the current stream. A batch that does not fit stays on the host,
  // and Reserve then gives more room.
  void Deliver(FlatBatch& batch, const Tensor& room);

 private:
  struct Buffer {
    void AwaitCopy() const {
      if (await_copy) await_copy();
    }

    std::shared_ptr<std::byte> pinned;
    std::function<void()> await_copy;
  };

  int64_t wanted_bytes_ = 0;
  int64_t buffer_bytes_ = 0;
  // One buffer is filled while the other is copied, so the host runs at most two batches ahead of
  // the GPU.
  std::array<Buffer, 2> buffers_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_PINNED_COPIER_H_
