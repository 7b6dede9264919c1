// What ranks, and a run and its checkpoint, must agree on.

#ifndef LOCKSTEP_RUNTIME_TRAIN_RUN_FINGERPRINT_H_
#define LOCKSTEP_RUNTIME_TRAIN_RUN_FINGERPRINT_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "comm/group/communicator.h"
#include "runtime/train/train.h"

namespace lockstep {

// Short texts, by the names that users know them by. Checkpoints store both, so neither may be
// reworded.
using RunFingerprint = std::map<std::string, std::string>;

RunFingerprint FingerprintOfData(const Dataset& data);
// All that decides a run's steps, apart from how many there are.
RunFingerprint FingerprintOfRun(const Module& model, const Dataset& data,
                                const TrainOptions& options);

// Whether the model is one of Lockstep's own, whose data and initial weights the facts settle.
inline bool IsBuiltIn(const RunFingerprint& fingerprint) {
  return fingerprint.contains("model.kind");
}

// Two numbers for each parameter, which tell other weights from those that differ only by rounding,
// as the same random draws do between devices.
RunFingerprint SketchWeights(const Module& model);
// The name of a parameter that both sketches have, and in which they differ. Empty if there is
// none.
std::string FirstOtherWeights(const RunFingerprint& first, const RunFingerprint& second);

// Such as "train.seed is 2 here and 1 in the checkpoint", or empty. A name that only one side has
// does not count, so that a later release may add some.
std::string Differences(const RunFingerprint& first, std::string_view first_place,
                        const RunFingerprint& second, std::string_view second_place);

// Throws BadInput on all ranks, naming the first that differs from rank 0.
void RequireOnAllRanks(Communicator& communicator, const RunFingerprint& mine);

// Throws Failure on all ranks, naming one whose checksum is not the commonest.
void RequireSameReplicas(Communicator& communicator, uint64_t checksum, int64_t step);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_RUN_FINGERPRINT_H_
