#include "comm/sharded/round.h"

#include <utility>

#include "ops/device/timeline.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

Tensor PartOfRank(const Tensor& tensor, const Cuts& cuts, int rank) {
  return internal::Alias(tensor, tensor.shape().With(0, cuts[rank + 1] - cuts[rank]),
                         cuts[rank] * tensor.shape().Product(1, tensor.rank()));
}

}  // namespace

Cuts EvenCuts(int ranks, int64_t rows_each) {
  Cuts cuts(ranks + 1);
  for (int rank = 0; rank <= ranks; ++rank) cuts[rank] = rank * rows_each;
  return cuts;
}

Tensor Round::Exchange(const Tensor& from, const Cuts& sent, const Cuts& received) {
  const Tensor to = Tensor::Empty(from.shape().With(0, received.back()), from.options());
  ExchangeInto(to, from, sent, received);
  return to;
}

void Round::ExchangeInto(const Tensor& to, const Tensor& from, const Cuts& sent,
                         const Cuts& received) {
  for (int peer = 0; peer < communicator_.size(); ++peer)
    Pair(peer, PartOfRank(from, sent, peer), PartOfRank(to, received, peer));
}

void Round::ExchangeWithOthers(const Tensor& to, const Tensor& from, const Cuts& sent,
                               const Cuts& received) {
  for (int peer = 0; peer < communicator_.size(); ++peer) {
    if (peer != communicator_.rank())
      Pair(peer, PartOfRank(from, sent, peer), PartOfRank(to, received, peer));
  }
}

Tensor Round::AllGather(const Tensor& mine, const Cuts& received) {
  const Tensor all = Tensor::Empty(mine.shape().With(0, received.back()), mine.options());
  for (int peer = 0; peer < communicator_.size(); ++peer)
    Pair(peer, mine, PartOfRank(all, received, peer));
  return all;
}

void Round::Pair(int peer, const Tensor& sent, const Tensor& received) {
  Send(peer, sent);
  Receive(peer, received);
}

void Round::Send(int peer, const Tensor& tensor) {
  if (tensor.elements() == 0) return;
  peer == communicator_.rank() ? own_sent_.push_back(tensor) : sends_.push_back({peer, tensor});
}

void Round::Receive(int peer, const Tensor& tensor) {
  if (tensor.elements() == 0) return;
  peer == communicator_.rank() ? own_received_.push_back(tensor)
                               : receives_.push_back({peer, tensor});
}

void Round::Run() {
  Timeline::During(Task::kExchange, [&] {
    if (!own_sent_.empty()) CopyAll(own_received_, own_sent_);
    communicator_.AllToAll(device_, std::move(sends_), std::move(receives_));
  });
}

}  // namespace lockstep
