#ifndef LOCKSTEP_RUNTIME_JOB_MEMORY_PLAN_H_
#define LOCKSTEP_RUNTIME_JOB_MEMORY_PLAN_H_

#include "runtime/job/built_in_model.h"
#include "runtime/train/options.h"

namespace lockstep {

// The layout in which to build the network's tables. It is `wanted`, unless that is kAuto and the
// job's memory or settings call for another. Throws BadInput, with the number of ranks that would
// do, if a rank's share of the weights and optimizer state does not fit. `training` is null for a
// model that only predicts. It allocates no weights, and all ranks call it.
TableLayout PlanMemory(const BuiltInModel& model, const World& world, TableLayout wanted,
                       const TrainOptions* training);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_MEMORY_PLAN_H_
