#include "runtime/data/pinned_copier.h"

#include <algorithm>
#include <utility>

#include "ops/device/activity.h"
#include "ops/device/backend.h"
#include "ops/device/graph.h"
#include "ops/device/stream.h"
#include "ops/primitives/arguments.h"
#include "ops/tensor/storage.h"

namespace lockstep {
namespace {

// Each part is aligned as the pool's own tensors are, because cuBLAS chooses its kernels by that.
int64_t RoomFor(const Tensor& part) {
  constexpr int64_t kAlignment = 256;
  return DivideRoundingUp(static_cast<int64_t>(part.byte_size()), kAlignment) * kAlignment;
}

}  // namespace

Tensor PinnedCopier::Reserve() {
  if (wanted_bytes_ > buffer_bytes_) {
    for (Buffer& buffer : buffers_) {
      buffer.AwaitCopy();
      buffer.pinned = AllocatePinned(Device::kCuda, wanted_bytes_);
    }
    buffer_bytes_ = wanted_bytes_;
  }
  return Tensor::Empty({buffer_bytes_ / 4}, {DType::kInt32, Device::kCuda});
}

void PinnedCopier::Deliver(FlatBatch& batch, const Tensor& room) {
  std::vector<Tensor*> parts = batch.Parts();
  std::erase_if(parts, [](const Tensor* part) {
    return part->storage() != Storage::kDense || part->device() != Device::kCpu;
  });
  int64_t bytes = 0;
  for (const Tensor* part : parts) bytes += RoomFor(*part);
  if (bytes > buffer_bytes_) {
    wanted_bytes_ = CapacityFor(bytes + bytes / 4);
    return;
  }
  std::swap(buffers_[0], buffers_[1]);
  Buffer& buffer = buffers_[0];
  buffer.AwaitCopy();
  int64_t offset = 0;
  for (Tensor* part : parts) {
    std::copy_n(part->bytes(), part->byte_size(), buffer.pinned.get() + offset);
    *part = internal::TensorInside(room, offset, part->shape(), part->dtype());
    offset += RoomFor(*part);
  }
  if (bytes == 0) return;
  CountOne(&Activity::launches);
  CudaBackend().Copy(room.bytes(), buffer.pinned.get(), bytes, CurrentStream(Device::kCuda));
  buffer.await_copy = CudaBackend().RecordEvent(CurrentStream(Device::kCuda));
}

}  // namespace lockstep
