// Decides which rank merges which ids in the sparse all-reduce's `owner` algorithm. The ranges are
// cut at the quantiles of a sample of all ranks' ids, so that skewed ids still spread evenly. Later
// steps reuse the ranges while they stay balanced, which saves exchanging a sample.

#ifndef LOCKSTEP_COMM_SPARSE_OWNER_RANGES_H_
#define LOCKSTEP_COMM_SPARSE_OWNER_RANGES_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "comm/group/communicator.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

// How each rank's sorted ids divide among the owners. For each rank in turn, `places` has the index
// at which each owner's range begins, and then the number of ids.
struct OwnerCuts {
  // The indices [first, second), among the ids of rank `from`, of the ids that rank `owner` merges.
  std::pair<int64_t, int64_t> Part(int from, int owner) const {
    const int64_t* const first = &places[static_cast<size_t>(from) * (ranks + 1) + owner];
    return {first[0], first[1]};
  }
  // Whether the owners' loads are balanced enough that choosing new ranges would not save time.
  bool AreEven() const;

  int ranks;
  std::vector<int64_t> places;
};

// Returns the first id of each rank's range, followed by `table_rows`. `ids` is this rank's
// ascending ids, and rank r has `counts[r]`. All ranks must call it, and it waits for the device.
std::vector<int64_t> ChooseOwnerRanges(Communicator& communicator, const Tensor& ids,
                                       const std::vector<int64_t>& counts, int64_t table_rows);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_OWNER_RANGES_H_
