#ifndef LOCKSTEP_LAUNCHER_INSPECT_PROPOSAL_H_
#define LOCKSTEP_LAUNCHER_INSPECT_PROPOSAL_H_

#include <cstdint>

#include "runtime/ingest/schema/schema.h"
#include "runtime/job/built_in_model.h"

namespace lockstep {

constexpr double kProposedValidFraction = 0.1;

// Sets the keys of training that the user has not, to suit that many samples. `schema` is null
// unless the data is a table of features.
void ProposeTraining(const ModelKind& kind, int64_t samples, const Schema* schema,
                     Settings& settings);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_INSPECT_PROPOSAL_H_
