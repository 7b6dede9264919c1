#include "comm/staged_transport.h"

#include <bit>

#include "ops/engine/allocator.h"
#include "ops/engine/stream.h"
#include "ops/engine/tensor_state.h"

namespace lockstep {
namespace {

// Pinning is slow, so the memory is kept, and grows by doubling.
class PinnedBuffer {
 public:
  // A host tensor with the shape and type of `like`, valid until the next call.
  Tensor Like(const Tensor& like) {
    if (like.byte_size() > capacity_) {
      memory_ = nullptr;
      capacity_ = std::bit_ceil(like.byte_size());
      memory_ = AllocatePinned(like.device(), capacity_);
    }
    return Tensor(std::make_shared<internal::TensorState>(like.shape(), TensorOptions{like.dtype()},
                                                          memory_));
  }

  Tensor CopyOf(const Tensor& tensor) {
    const Tensor copy = Like(tensor);
    copy.CopyFrom(tensor);
    return copy;
  }

 private:
  std::shared_ptr<std::byte> memory_;
  size_t capacity_ = 0;
};

// A copy from pinned memory is asynchronous, and the next collective will reuse that memory.
void CopyBack(const Tensor& tensor, const Tensor& staged) {
  tensor.CopyFrom(staged);
  Synchronize(tensor.device());
}

class StagedTransport final : public Transport {
 public:
  explicit StagedTransport(Transport& host) : host_(host) {}

  void AllReduce(const Tensor& tensor) override {
    const Tensor staged = first_.CopyOf(tensor);
    host_.AllReduce(staged);
    CopyBack(tensor, staged);
  }

  void Broadcast(const Tensor& tensor, int root) override {
    const Tensor staged = first_.CopyOf(tensor);
    host_.Broadcast(staged, root);
    CopyBack(tensor, staged);
  }

  void AllGather(const Tensor& mine, const Tensor& all,
                 const std::vector<size_t>& byte_sizes) override {
    const Tensor staged = second_.Like(all);
    host_.AllGather(first_.CopyOf(mine), staged, byte_sizes);
    CopyBack(all, staged);
  }

 private:
  Transport& host_;
  PinnedBuffer first_;
  PinnedBuffer second_;
};

}  // namespace

std::unique_ptr<Transport> MakeStagedTransport(Transport& host) {
  return std::make_unique<StagedTransport>(host);
}

}  // namespace lockstep
