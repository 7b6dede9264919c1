// Which rank merges which ids in the `owner` algorithm. The ranges are cut at the quantiles of a
// sample of all ranks' ids, so that skewed ids still spread evenly. Later steps keep them while
// they stay even, which saves the sample's round.

#ifndef LOCKSTEP_COMM_SPARSE_OWNER_RANGES_H_
#define LOCKSTEP_COMM_SPARSE_OWNER_RANGES_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "comm/group/communicator.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

// For each rank in turn, where each owner's range begins among its ids, and then their end.
struct OwnerCuts {
  // The places, among the ids of rank `from`, of those that rank `owner` merges.
  std::pair<int64_t, int64_t> Part(int from, int owner) const {
    const int64_t* const first = &places[static_cast<size_t>(from) * (ranks + 1) + owner];
    return {first[0], first[1]};
  }
  // Whether no owner has so much more than its share that new ranges would pay.
  bool AreEven() const;

  int ranks;
  std::vector<int64_t> places;
};

// The first id of each rank's range, and then `table_rows`. Rank r has `counts[r]` ascending ids.
// All ranks call it, and it waits for the device.
std::vector<int64_t> ChooseOwnerRanges(Communicator& communicator, const Tensor& ids,
                                       const std::vector<int64_t>& counts, int64_t table_rows);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_OWNER_RANGES_H_
