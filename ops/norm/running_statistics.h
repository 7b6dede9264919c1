#ifndef LOCKSTEP_OPS_NORM_RUNNING_STATISTICS_H_
#define LOCKSTEP_OPS_NORM_RUNNING_STATISTICS_H_

namespace lockstep::internal {

// Whether this thread computes a further part of a batch, for which another part already updates
// the running statistics. BatchNormalize then leaves them alone.
bool& RepeatsRunningStatistics();

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_NORM_RUNNING_STATISTICS_H_
