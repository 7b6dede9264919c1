#include "comm/wire.h"

#include "comm/compression_kernels.h"
#include "ops/engine/in_place.h"
#include "ops/engine/launch.h"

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

Tensor RowsOf(const Tensor& tensor, int64_t begin, int64_t end) {
  return tensor.View(tensor.shape().With(0, end - begin),
                     begin * tensor.shape().Product(1, tensor.rank()));
}

std::vector<int64_t> EqualCuts(int64_t rows, int ranks) {
  std::vector<int64_t> cuts(ranks + 1);
  for (int rank = 0; rank <= ranks; ++rank)
    cuts[rank] = rows / ranks * rank + rows % ranks * rank / ranks;
  return cuts;
}

Tensor SumOwnSlice(Wire& wire, const Tensor& tensor) {
  const std::vector<int64_t> cuts = EqualCuts(tensor.size(0), wire.ranks());
  const Tensor own = RowsOf(tensor, cuts[wire.rank()], cuts[wire.rank() + 1]);
  std::vector<Tensor> terms;
  for (int peer = 0; peer < wire.ranks(); ++peer) {
    terms.push_back(peer == wire.rank() ? own : Tensor::Empty(own.shape(), own.options()));
    wire.Send(peer, RowsOf(tensor, cuts[peer], cuts[peer + 1]));
    wire.Receive(peer, terms.back());
  }
  wire.Flush();
  const Tensor sum = Tensor::Zeros(own.shape(), own.options());
  for (const Tensor& term : terms) AddInto(sum, term);
  return sum;
}

void ShareSlices(Wire& wire, const std::vector<Tensor>& tensors, const std::vector<int64_t>& cuts) {
  for (const Tensor& tensor : tensors) {
    const Tensor own = RowsOf(tensor, cuts[wire.rank()], cuts[wire.rank() + 1]);
    if (const Tensor rounded = wire.AsReceived(own); rounded.bytes() != own.bytes())
      own.CopyFrom(rounded);
    for (int peer = 0; peer < wire.ranks(); ++peer) {
      wire.Send(peer, own);
      wire.Receive(peer, RowsOf(tensor, cuts[peer], cuts[peer + 1]));
    }
  }
  wire.Flush();
}

void AllReduceOver(Wire& wire, const Tensor& tensor) {
  const std::vector<int64_t> cuts = EqualCuts(tensor.size(0), wire.ranks());
  RowsOf(tensor, cuts[wire.rank()], cuts[wire.rank() + 1]).CopyFrom(SumOwnSlice(wire, tensor));
  ShareSlices(wire, {tensor}, cuts);
}

}  // namespace lockstep
