// Moves pieces of a sharded tensor between its owners and the ranks that read or write its file.

#ifndef LOCKSTEP_COMM_SHARDED_REDISTRIBUTE_H_
#define LOCKSTEP_COMM_SHARDED_REDISTRIBUTE_H_

#include <functional>
#include <vector>

#include "comm/group/communicator.h"
#include "ops/base/range.h"

namespace lockstep {

// Rank r gets the units `wanted[r]` of a sharded tensor, as a vector on the CPU. All ranks call it
// with the same ranges.
Tensor GatherUnits(Communicator& communicator, const Tensor& sharded,
                   const std::vector<Range>& wanted);

// Runs `work` on rank 0, where it can read and write the sharded ones among `tensors` a piece at a
// time, through Shard::read and Shard::write. Meanwhile the other ranks serve those pieces. All
// ranks call it with the same tensors, and `work` makes no collective of its own.
void OnRankZero(Communicator& communicator, const std::vector<Tensor>& tensors,
                const std::function<void()>& work);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SHARDED_REDISTRIBUTE_H_
