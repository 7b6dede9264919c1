#ifndef LOCKSTEP_RUNTIME_DATA_SYNTHETIC_TOKENS_H_
#define LOCKSTEP_RUNTIME_DATA_SYNTHETIC_TOKENS_H_

#include <cstdint>
#include <memory>

#include "runtime/data/dataset.h"

namespace lockstep {

// Seeded windows of int32 tokens from 1 to `vocabulary` - 1, each labelled with the next. Their
// frequencies follow Zipf's law, and half of them follow from the token before.
std::shared_ptr<const Dataset> SyntheticTokens(int64_t samples, int64_t window, int64_t vocabulary);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_SYNTHETIC_TOKENS_H_
