// Checks that keep a run that has diverged from going on, or from being saved.

#ifndef LOCKSTEP_RUNTIME_TRAIN_DIVERGENCE_H_
#define LOCKSTEP_RUNTIME_TRAIN_DIVERGENCE_H_

#include <vector>

#include "runtime/io/named_tensor.h"
#include "runtime/optim/update_kernels.h"

namespace lockstep {

// Throws if so many steps in a row had a gradient that was not finite that the run will not
// recover.
void RequireNotDiverged(const StepStats& stats);
// A stricter check for the end of a run, whose model must not replace a good one.
void RequireRecovered(const StepStats& stats);
// Throws if a weight is not finite. No later gradient checks the last update, so this precedes a
// save.
void RequireFinite(const std::vector<NamedTensor>& weights);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_DIVERGENCE_H_
