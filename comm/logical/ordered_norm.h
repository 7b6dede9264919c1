#ifndef LOCKSTEP_COMM_LOGICAL_ORDERED_NORM_H_
#define LOCKSTEP_COMM_LOGICAL_ORDERED_NORM_H_

#include <vector>

#include "comm/gradients/parameter.h"
#include "comm/group/communicator.h"

namespace lockstep {

// Returns ReducedGradients::norm_totals for the whole gradients `sums` of `parameters`, of which a
// sharded table's has this rank's rows. Each row's squares are summed apart, and the rows are then
// added as integers, so neither their order nor their owners change a bit. All ranks call it.
Tensor OrderedNormTotals(Communicator& communicator, const std::vector<Parameter>& parameters,
                         const std::vector<Tensor>& sums);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_LOGICAL_ORDERED_NORM_H_
