#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_SAMPLE_CHECKSUMS_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_SAMPLE_CHECKSUMS_H_

#include "runtime/checkpoint/run_fingerprint.h"
#include "runtime/world/world.h"

namespace lockstep {

// Checksums of the inputs and labels of a data set that has no Fingerprint. The ranks share the
// reading, and rank 0 gets the result, which does not depend on their number. Of a very large set
// they read evenly spaced blocks. A part that Take gives differently each time, as augmentation
// does, is left out.
RunFingerprint FingerprintOfSamples(const World& world, const Dataset& data);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_SAMPLE_CHECKSUMS_H_
