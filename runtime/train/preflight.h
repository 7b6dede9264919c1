#ifndef LOCKSTEP_RUNTIME_TRAIN_PREFLIGHT_H_
#define LOCKSTEP_RUNTIME_TRAIN_PREFLIGHT_H_

#include "runtime/train/run_fingerprint.h"
#include "runtime/train/train.h"

namespace lockstep {

// Throws on all ranks unless the options are sound, and the same on all. Returns what a resumed run
// must keep.
RunFingerprint CheckRun(const World& world, const Module& model, const Dataset& data,
                        const TrainOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_PREFLIGHT_H_
