#include "comm/sparse/wire.h"

#include "comm/sparse/compression_kernels.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

// Two bfloat16 values travel in each int32.
Tensor RoomForBfloat16(const Tensor& like) {
  return Tensor::Empty({DivideRoundingUp(like.elements(), 2)}, {DType::kInt32, like.device()});
}

Tensor Narrowed(const Tensor& tensor) {
  const Tensor narrow = RoomForBfloat16(tensor);
  LaunchLike(tensor, [&]<typename T>() {
    return kernels::ToBfloat16<T>{tensor.data<T>(), BitsOf<uint16_t>(narrow), tensor.elements()};
  });
  return narrow;
}

void WidenInto(const Tensor& tensor, const Tensor& narrow) {
  LaunchLike(tensor, [&]<typename T>() {
    return kernels::FromBfloat16<T>{BitsOf<uint16_t>(narrow), tensor.data<T>(), tensor.elements()};
  });
}

}  // namespace

void Wire::Send(int peer, const Tensor& tensor) {
  if (peer != rank()) sends_.push_back({peer, Narrows(tensor) ? Narrowed(tensor) : tensor});
}

void Wire::Receive(int peer, const Tensor& tensor) {
  if (peer != rank()) receives_.push_back({peer, tensor});
}

void Wire::Flush() {
  std::vector<Message> arriving = receives_;
  for (Message& message : arriving) {
    if (Narrows(message.tensor)) message.tensor = RoomForBfloat16(message.tensor);
  }
  communicator_.AllToAll(device_, sends_, arriving);
  for (size_t i = 0; i < arriving.size(); ++i) {
    if (Narrows(receives_[i].tensor)) WidenInto(receives_[i].tensor, arriving[i].tensor);
  }
  sends_.clear();
  receives_.clear();
}

Tensor Wire::AsReceived(const Tensor& tensor) const {
  if (!Narrows(tensor)) return tensor;
  const Tensor rounded = Tensor::Empty(tensor.shape(), tensor.options());
  WidenInto(rounded, Narrowed(tensor));
  return rounded;
}

}  // namespace lockstep
