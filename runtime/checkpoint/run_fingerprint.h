// What the ranks of a run, and a run and its checkpoint, must agree on.

#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_RUN_FINGERPRINT_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_RUN_FINGERPRINT_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "comm/gradients/parameter.h"
#include "comm/group/communicator.h"
#include "nlohmann/json_fwd.hpp"
#include "runtime/data/dataset.h"
#include "runtime/nn/module.h"

namespace lockstep {

// Short texts that describe a run, by the names that users know them by, such as "train.seed".
// Checkpoints store both the names and the texts, so neither may be reworded.
using RunFingerprint = std::map<std::string, std::string>;

constexpr const char* kTableOptimizerFact = "optimizer.table_kind";

// A value as a fingerprint holds it: its JSON, or a checksum if that is long.
std::string Brief(const nlohmann::json& value);

RunFingerprint FingerprintOfData(const Dataset& data);
// The parameters' names, types, shapes and roles, and the settings in `model_json`.
RunFingerprint FingerprintOfModel(const std::vector<Parameter>& parameters,
                                  const std::string& model_json);

// Whether the model is one of Lockstep's own, whose fingerprint settles its data and initial
// weights.
inline bool IsBuiltIn(const RunFingerprint& fingerprint) {
  return fingerprint.contains("model.kind");
}

// Two numbers for each parameter, which tell other weights from those that differ only by rounding,
// as the same random draws do between devices.
RunFingerprint SketchWeights(const Module& model);
// The name of a parameter whose weights differ between two results of SketchWeights, or "".
std::string FirstOtherWeights(const RunFingerprint& first, const RunFingerprint& second);

// Such as "train.seed is 2 here and 1 in the checkpoint", or "" if nothing differs. A name that
// only one side has does not count, so that a later release may add some.
std::string Differences(const RunFingerprint& first, std::string_view first_place,
                        const RunFingerprint& second, std::string_view second_place);

// Throws BadInput on all ranks if any rank's fingerprint differs from rank 0's, and names the rank.
void RequireOnAllRanks(Communicator& communicator, const RunFingerprint& mine);

// Throws Failure on all ranks if their checksums differ, and names a rank in the minority.
void RequireSameReplicas(Communicator& communicator, uint64_t checksum, int64_t step);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_RUN_FINGERPRINT_H_
