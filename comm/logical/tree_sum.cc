#include "comm/logical/tree_sum.h"

#include <algorithm>
#include <utility>

#include "comm/sharded/round.h"
#include "comm/sparse/slices.h"
#include "ops/elementwise/elementwise.h"
#include "ops/tensor/in_place.h"

namespace lockstep {
namespace {

// Views of `flat` that have the shapes of `like`, one after the other.
std::vector<Tensor> ViewsLike(const std::vector<Tensor>& like, const Tensor& flat) {
  std::vector<Tensor> views;
  for (int64_t offset = 0; const Tensor& tensor : like) {
    views.push_back(flat.View(tensor.shape(), offset));
    offset += tensor.elements();
  }
  return views;
}

Tensor Flattened(const std::vector<Tensor>& tensors) {
  int64_t elements = 0;
  for (const Tensor& tensor : tensors) elements += tensor.elements();
  const Tensor flat = Tensor::Empty({elements}, tensors.front().options());
  CopyAll(ViewsLike(tensors, flat), tensors);
  return flat;
}

}  // namespace

void TreeSum::Add(std::vector<Tensor> terms) {
  Push(own_, {{next_part_, next_part_ + 1}, std::move(terms)});
  ++next_part_;
}

void TreeSum::Push(std::vector<Subtree>& stack, Subtree subtree) const {
  for (; !stack.empty(); stack.pop_back()) {
    Subtree& left = stack.back();
    const int64_t both = 2 * left.parts.size();
    if (left.parts.begin % both != 0 ||
        subtree.parts.end != std::min(left.parts.begin + both, ranks_.count))
      break;
    // Addition commutes to the bit, so either side may take the sum.
    if (!left.is_writable) std::swap(left.sums, subtree.sums);
    for (size_t i = 0; i < left.sums.size(); ++i) {
      if (left.is_writable || subtree.is_writable) {
        AddInto(left.sums[i], subtree.sums[i]);
      } else {
        left.sums[i] = left.sums[i] + subtree.sums[i];
      }
    }
    subtree = {{left.parts.begin, subtree.parts.end}, std::move(left.sums), /*is_writable=*/true};
  }
  stack.push_back(std::move(subtree));
}

std::vector<Tensor> TreeSum::Finish() {
  Communicator& communicator = ranks_.communicator;
  if (communicator.size() == 1) return own_.front().sums;
  std::vector<Tensor> flats;
  flats.reserve(own_.size());
  for (const Subtree& subtree : own_) flats.push_back(Flattened(subtree.sums));
  const Tensor& whole = flats.front();
  const Cuts cuts = EqualCuts(whole.elements(), communicator.size());
  const auto slice = [&](const Tensor& flat, int rank) {
    return flat.View({cuts[rank + 1] - cuts[rank]}, cuts[rank]);
  };
  const int self = communicator.rank();
  const Tensor mine = slice(whole, self);

  Round terms(communicator, whole.device());
  std::vector<Subtree> of_all;
  for (int peer = 0; peer < communicator.size(); ++peer) {
    std::vector<Subtree> theirs;
    const Range parts = ranks_.PartsOf(peer);
    for (int64_t part = parts.begin; part < parts.end; ++part) Push(theirs, {{part, part + 1}});
    for (size_t i = 0; i < theirs.size(); ++i) {
      const Tensor term =
          peer == self ? slice(flats[i], self) : Tensor::Empty(mine.shape(), mine.options());
      of_all.push_back({theirs[i].parts, {term}, /*is_writable=*/true});
      if (peer == self) continue;
      terms.Receive(peer, term);
    }
    for (size_t i = 0; peer != self && i < flats.size(); ++i)
      terms.Send(peer, slice(flats[i], peer));
  }
  terms.Run();
  std::vector<Subtree> stack;
  for (Subtree& subtree : of_all) Push(stack, std::move(subtree));
  if (self > 0) mine.CopyFrom(stack.front().sums.front());

  Round sums(communicator, whole.device());
  for (int peer = 0; peer < communicator.size(); ++peer) {
    if (peer == self) continue;
    sums.Send(peer, mine);
    sums.Receive(peer, slice(whole, peer));
  }
  sums.Run();
  return ViewsLike(own_.front().sums, whole);
}

}  // namespace lockstep
