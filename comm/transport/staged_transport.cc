#include "comm/transport/staged_transport.h"

#include <bit>

#include "ops/device/allocator.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

// Pinning is slow, so the memory is kept, and grows by doubling.
class PinnedBuffer {
 public:
  // A host tensor with the shape and type of `like`, valid until the next call.
  Tensor Like(const Tensor& like) { return Like(std::vector<Message>{{0, like}}).front().tensor; }

  // A host tensor like that of each message, all valid until the next call.
  std::vector<Message> Like(const std::vector<Message>& messages) {
    const auto room_for = [](const Tensor& tensor) { return (tensor.byte_size() + 63) / 64 * 64; };
    size_t needed = 0;
    for (const Message& message : messages) needed += room_for(message.tensor);
    if (needed > capacity_) {
      memory_ = nullptr;
      capacity_ = std::bit_ceil(needed);
      memory_ = AllocatePinned(messages.front().tensor.device(), capacity_);
    }
    std::vector<Message> staged;
    std::byte* next = memory_.get();
    for (const auto& [peer, like] : messages) {
      staged.push_back({peer, Tensor(std::make_shared<internal::TensorState>(
                                  like.shape(), TensorOptions{like.dtype()},
                                  std::shared_ptr<std::byte>(memory_, next)))});
      next += room_for(like);
    }
    return staged;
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

class StagedTransport final : public Transport {
 public:
  explicit StagedTransport(Transport& host) : host_(host) {}

  void AllReduce(const Tensor& tensor, Reduction reduction) override {
    const Tensor staged = first_.CopyOf(tensor);
    host_.AllReduce(staged, reduction);
    tensor.CopyFrom(staged);
  }

  void Broadcast(const Tensor& tensor, int root) override {
    const Tensor staged = first_.CopyOf(tensor);
    host_.Broadcast(staged, root);
    tensor.CopyFrom(staged);
  }

  void AllGather(const Tensor& mine, const Tensor& all,
                 const std::vector<size_t>& byte_sizes) override {
    const Tensor staged = second_.Like(all);
    host_.AllGather(first_.CopyOf(mine), staged, byte_sizes);
    all.CopyFrom(staged);
  }

  void AllToAll(const std::vector<Message>& sends, const std::vector<Message>& receives) override {
    const std::vector<Message> leaving = first_.Like(sends);
    const std::vector<Message> arriving = second_.Like(receives);
    for (size_t i = 0; i < sends.size(); ++i) leaving[i].tensor.CopyFrom(sends[i].tensor);
    host_.AllToAll(leaving, arriving);
    for (size_t i = 0; i < receives.size(); ++i) receives[i].tensor.CopyFrom(arriving[i].tensor);
  }

  Interconnect link() const override { return host_.link(); }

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
