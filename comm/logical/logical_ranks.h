#ifndef LOCKSTEP_COMM_LOGICAL_LOGICAL_RANKS_H_
#define LOCKSTEP_COMM_LOGICAL_LOGICAL_RANKS_H_

#include <cstdint>

#include "comm/group/communicator.h"
#include "ops/base/range.h"

namespace lockstep {

// A fixed number of logical ranks, each of which has one part of every batch. Each real rank
// computes a run of neighbouring parts, and at least one.
struct LogicalRanks {
  Range PartsOf(int rank) const {
    const auto start = [&](int64_t of_rank) { return count * of_rank / communicator.size(); };
    return {start(rank), start(rank + 1)};
  }
  Range own_parts() const { return PartsOf(communicator.rank()); }

  Communicator& communicator;
  int64_t count;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_LOGICAL_LOGICAL_RANKS_H_
