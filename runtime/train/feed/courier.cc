#include "runtime/train/feed/courier.h"

#include <algorithm>

#include "ops/engine/recording.h"
#include "ops/engine/stream.h"
#include "ops/engine/tensor_state.h"
#include "ops/primitives/arguments.h"

namespace lockstep {
namespace {

// As the pool's own tensors are aligned, because cuBLAS chooses its kernels by that.
int64_t RoomFor(const Tensor& part) {
  constexpr int64_t kAlignment = 256;
  return DivideRoundingUp(static_cast<int64_t>(part.byte_size()), kAlignment) * kAlignment;
}

}  // namespace

Tensor Courier::Reserve() {
  if (wanted_bytes_ > pinned_bytes_) {
    pinned_ = AllocatePinned(device_, wanted_bytes_);
    pinned_bytes_ = wanted_bytes_;
  }
  return Tensor::Empty({pinned_bytes_ / 4}, {DType::kInt32, device_});
}

void Courier::Deliver(FlatBatch& batch, const Tensor& room) {
  std::vector<Tensor*> parts = batch.Parts();
  std::erase_if(parts, [](const Tensor* part) {
    return part->storage() != Storage::kDense || part->device() != Device::kCpu;
  });
  int64_t bytes = 0;
  for (const Tensor* part : parts) bytes += RoomFor(*part);
  if (bytes > pinned_bytes_) {
    wanted_bytes_ = CapacityFor(bytes + bytes / 4);
    return;
  }
  int64_t offset = 0;
  for (Tensor* part : parts) {
    std::copy_n(part->bytes(), part->byte_size(), pinned_.get() + offset);
    *part = Tensor(std::make_shared<internal::TensorState>(
        part->shape(), TensorOptions{part->dtype(), device_},
        std::shared_ptr<std::byte>(room.state().memory, room.bytes() + offset)));
    offset += RoomFor(*part);
  }
  CopyBytes(room.bytes(), device_, pinned_.get(), Device::kCpu, bytes);
  // The next delivery writes to the same pinned memory.
  Synchronize(device_);
}

}  // namespace lockstep
