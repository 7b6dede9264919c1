#ifndef LOCKSTEP_OPS_PRIMITIVES_ROW_LANES_H_
#define LOCKSTEP_OPS_PRIMITIVES_ROW_LANES_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep {

constexpr int kWarpLanes = 32;
constexpr int kBlockLanes = 256;

// How many lanes share a row in ForEachRow: a GPU's block, its warp, or part of a warp. A reduction
// folds column c into lane c % lanes, in the columns' order, and then folds the upper half of the
// lanes into the lower until one is left. So the result's bits depend only on `width` and the data.
LOCKSTEP_INLINE constexpr int LanesFor(int64_t width) {
  if (width > 2 * int64_t{kBlockLanes}) return kBlockLanes;
  int lanes = 1;
  while (lanes < width && lanes < kWarpLanes) lanes *= 2;
  return lanes;
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PRIMITIVES_ROW_LANES_H_
