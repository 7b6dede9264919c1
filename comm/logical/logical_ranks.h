#ifndef LOCKSTEP_COMM_LOGICAL_LOGICAL_RANKS_H_
#define LOCKSTEP_COMM_LOGICAL_LOGICAL_RANKS_H_

#include <cstdint>

#include "comm/group/communicator.h"
#include "comm/sparse/slices.h"
#include "ops/base/range.h"

namespace lockstep {

// A fixed number of logical ranks, each of which has one part of every batch. Each real rank
// computes a run of neighbouring parts, and at least one.
struct LogicalRanks {
  Range PartsOf(int rank) const { return EqualShare(count, rank, communicator.size()); }
  Range own_parts() const { return PartsOf(communicator.rank()); }

  Communicator& communicator;
  int64_t count;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_LOGICAL_LOGICAL_RANKS_H_
