#ifndef LOCKSTEP_RUNTIME_TRAIN_FEED_COURIER_H_
#define LOCKSTEP_RUNTIME_TRAIN_FEED_COURIER_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/train/feed/flat_batch.h"

namespace lockstep {

// Takes a batch to the device in one copy, through pinned memory.
class Courier {
 public:
  explicit Courier(Device device) : device_(device) {}

  // Room for the next delivery. The thread of the compute stream calls it, since the pool reuses
  // memory in that stream's order.
  Tensor Reserve();

  // On any stream, which it waits for. A batch that outgrows `room` stays on the host, and later
  // room is larger.
  void Deliver(FlatBatch& batch, const Tensor& room);

 private:
  const Device device_;
  int64_t wanted_bytes_ = 0;
  int64_t pinned_bytes_ = 0;
  std::shared_ptr<std::byte> pinned_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_FEED_COURIER_H_
