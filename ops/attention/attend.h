#ifndef LOCKSTEP_OPS_ATTENTION_ATTEND_H_
#define LOCKSTEP_OPS_ATTENTION_ATTEND_H_

#include <cstdint>
#include <vector>

#include "ops/attention/attention.h"
#include "ops/ragged/device_lengths.h"

namespace lockstep::internal {

// The sequences of attention's queries and of its keys.
struct AttentionLengths {
  DeviceLengths queries;
  DeviceLengths keys;
};

// The lengths of `sequences` that each have `steps` tokens.
DeviceLengths EqualLengths(int64_t sequences, int64_t steps, Device device);

// Attention for matrices whose columns, taken in turn, are the queries, the keys and the values.
// There may be one matrix, or the queries' and one other, or three. Rows after the last token give
// zeros, and get a gradient of zeros.
Tensor Attend(const std::vector<Tensor>& matrices, const AttentionLengths& lengths,
              const AttentionOptions& options);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_ATTENTION_ATTEND_H_
