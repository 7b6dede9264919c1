#include "comm/sparse/slices.h"

#include "ops/tensor/in_place.h"

namespace lockstep {

Tensor RowsOf(const Tensor& tensor, int64_t begin, int64_t end) {
  return tensor.View(tensor.shape().With(0, end - begin),
                     begin * tensor.shape().Product(1, tensor.rank()));
}

Range EqualShare(int64_t rows, int rank, int ranks) {
  const auto start = [&](int64_t of_rank) {
    return rows / ranks * of_rank + rows % ranks * of_rank / ranks;
  };
  return {start(rank), start(rank + 1)};
}

std::vector<int64_t> EqualCuts(int64_t rows, int ranks) {
  std::vector<int64_t> cuts(ranks + 1);
  for (int rank = 0; rank <= ranks; ++rank) cuts[rank] = EqualShare(rows, rank, ranks).begin;
  return cuts;
}

Tensor ReduceScatter(Wire& wire, const Tensor& tensor) {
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

void AllGatherSlices(Wire& wire, const std::vector<Tensor>& tensors,
                     const std::vector<int64_t>& cuts) {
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
  RowsOf(tensor, cuts[wire.rank()], cuts[wire.rank() + 1]).CopyFrom(ReduceScatter(wire, tensor));
  AllGatherSlices(wire, {tensor}, cuts);
}

}  // namespace lockstep
