#include "comm/sharded/redistribute.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "ops/tensor/shard.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

// This rank's share of some units, on its device.
Tensor OwnShare(const Tensor& sharded, Range units) {
  const internal::Shard& shard = *internal::ShardIn(sharded);
  const Range mine = shard.layout.LocalRange(shard.layout.rank, units);
  const int64_t size = internal::UnitSize(sharded);
  return internal::Alias(shard.local, {mine.size() * size}, mine.begin * size);
}

Tensor RoomForShare(const Tensor& sharded, int owner, Range units) {
  const Range theirs = internal::ShardIn(sharded)->layout.LocalRange(owner, units);
  return Tensor::Empty({theirs.size() * internal::UnitSize(sharded)}, {sharded.dtype()});
}

// Calls copy(unit in `share`, the same unit in `piece`, bytes) for each unit of one owner.
template <typename Copy>
void ForEachUnit(const Tensor& sharded, Range units, int owner, const Tensor& share,
                 const Tensor& piece, const Copy& copy) {
  const internal::ShardLayout& layout = internal::ShardIn(sharded)->layout;
  const Range local = layout.LocalRange(owner, units);
  const size_t bytes = internal::UnitSize(sharded) * SizeOf(sharded.dtype());
  // A slice's units are neighbours, so one copy takes them all.
  const int64_t run = layout.cuts.empty() ? 1 : local.size();
  std::byte* const in_share = share.bytes();
  std::byte* const in_piece = piece.bytes();
  for (int64_t unit = local.begin; unit < local.end; unit += run) {
    copy(in_share + (unit - local.begin) * bytes,
         in_piece + (layout.UnitAt(owner, unit) - units.begin) * bytes, run * bytes);
  }
}

// `piece` has the units on rank 0, and is undefined on the others.
void ScatterUnits(Communicator& communicator, const Tensor& sharded, Range units,
                  const Tensor& piece) {
  Tensor mine = RoomForShare(sharded, communicator.rank(), units);
  std::vector<Message> sends;
  std::vector<Message> receives;
  if (!piece.defined()) receives.push_back({0, mine});
  for (int owner = 0; piece.defined() && owner < communicator.size(); ++owner) {
    const Tensor share = owner == 0 ? mine : RoomForShare(sharded, owner, units);
    ForEachUnit(sharded, units, owner, share, piece,
                [](std::byte* to, std::byte* from, size_t bytes) { std::memcpy(to, from, bytes); });
    if (owner != 0) sends.push_back({owner, share});
  }
  communicator.AllToAll(Device::kCpu, std::move(sends), std::move(receives));
  OwnShare(sharded, units).CopyFrom(mine);
}

// What rank 0 asks of the ranks that serve it. A negative `tensor` ends the service.
struct PieceRequest {
  int64_t tensor = -1;
  int64_t writes = 0;
  Range units{};
};

PieceRequest BroadcastRequest(Communicator& communicator, PieceRequest request) {
  const Tensor words = Tensor::Empty({sizeof(request) / sizeof(int64_t)}, {DType::kInt64});
  std::memcpy(words.bytes(), &request, sizeof(request));
  communicator.Broadcast(words);
  std::memcpy(&request, words.bytes(), sizeof(request));
  return request;
}

Tensor GatherOnRankZero(Communicator& communicator, const Tensor& sharded, Range units) {
  std::vector<Range> wanted(communicator.size());
  wanted[0] = units;
  return GatherUnits(communicator, sharded, wanted);
}

}  // namespace

Tensor GatherUnits(Communicator& communicator, const Tensor& sharded,
                   const std::vector<Range>& wanted) {
  const Range units = wanted[communicator.rank()];
  std::vector<Tensor> shares;
  std::vector<Message> sends;
  std::vector<Message> receives;
  for (int peer = 0; peer < communicator.size(); ++peer) {
    const Tensor for_peer = OwnShare(sharded, wanted[peer]).To(Device::kCpu);
    if (peer == communicator.rank()) {
      shares.push_back(for_peer);
    } else {
      sends.push_back({peer, for_peer});
      receives.push_back({peer, shares.emplace_back(RoomForShare(sharded, peer, units))});
    }
  }
  communicator.AllToAll(Device::kCpu, std::move(sends), std::move(receives));
  const Tensor piece =
      Tensor::Empty({units.size() * internal::UnitSize(sharded)}, {sharded.dtype()});
  for (int owner = 0; owner < communicator.size(); ++owner) {
    ForEachUnit(sharded, units, owner, shares[owner], piece,
                [](std::byte* from, std::byte* to, size_t bytes) { std::memcpy(to, from, bytes); });
  }
  return piece;
}

void OnRankZero(Communicator& communicator, const std::vector<Tensor>& tensors,
                const std::function<void()>& work) {
  std::vector<Tensor> sharded;
  std::ranges::copy_if(tensors, std::back_inserter(sharded),
                       [](const Tensor& tensor) { return internal::ShardIn(tensor) != nullptr; });
  if (communicator.rank() != 0) {
    while (!sharded.empty()) {
      const auto [index, writes, units] = BroadcastRequest(communicator, {});
      if (index < 0) break;
      if (writes != 0) {
        ScatterUnits(communicator, sharded[index], units, {});
      } else {
        GatherOnRankZero(communicator, sharded[index], units);
      }
    }
    return;
  }

  const absl::Cleanup end_access = [&] {
    for (const Tensor& tensor : sharded) {
      internal::ShardIn(tensor)->read = nullptr;
      internal::ShardIn(tensor)->write = nullptr;
    }
  };
  for (int64_t index = 0; index < std::ssize(sharded); ++index) {
    internal::Shard& shard = *internal::ShardIn(sharded[index]);
    shard.read = [&, index](Range units) {
      BroadcastRequest(communicator, {index, /*writes=*/0, units});
      return GatherOnRankZero(communicator, sharded[index], units);
    };
    shard.write = [&, index](Range units, const Tensor& piece) {
      BroadcastRequest(communicator, {index, /*writes=*/1, units});
      ScatterUnits(communicator, sharded[index], units, piece);
    };
  }
  work();
  if (!sharded.empty()) BroadcastRequest(communicator, {});
}

}  // namespace lockstep
