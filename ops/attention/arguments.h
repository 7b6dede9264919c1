#ifndef LOCKSTEP_OPS_ATTENTION_ARGUMENTS_H_
#define LOCKSTEP_OPS_ATTENTION_ARGUMENTS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"
#include "ops/random/philox.h"

namespace lockstep::kernels {

// Some columns of a matrix, which hold a token's heads side by side.
template <typename T>
struct Heads {
  T* data;
  int64_t pitch;
};

// What attention's kernels know of a call, apart from its tensors.
struct AttentionProblem {
  LOCKSTEP_INLINE int64_t group() const { return heads / key_heads; }
  LOCKSTEP_INLINE int64_t QueriesOf(int64_t sequence) const {
    return query_starts[sequence + 1] - query_starts[sequence];
  }
  LOCKSTEP_INLINE int64_t KeysOf(int64_t sequence) const {
    return key_starts[sequence + 1] - key_starts[sequence];
  }
  // How many of a sequence's first keys its query at `step` sees. It may be negative.
  LOCKSTEP_INLINE int64_t KeysSeenBy(int64_t sequence, int64_t step) const {
    return KeysOf(sequence) - (causal ? QueriesOf(sequence) - 1 - step : 0);
  }

  // The random words of one key and of four neighbouring queries, from a multiple of four.
  LOCKSTEP_INLINE RandomWords WordsFor(int64_t sequence, int64_t head, int64_t query,
                                       int64_t key) const {
    return Philox(noise_key, head << 48 | key << 24 | query / 4, positions[sequence]);
  }
  // Dropout's factor on an attention weight, given its random word.
  LOCKSTEP_INLINE double FactorOf(uint32_t word) const {
    return word >= dropped_below ? kept_factor : 0;
  }

  const int64_t* query_starts;
  const int64_t* key_starts;
  int64_t sequences;
  int64_t heads;
  int64_t key_heads;
  int64_t head_width;
  bool causal;
  double scale;
  // With no dropout this is 0, and the members after it are not read.
  uint32_t dropped_below;
  double kept_factor;
  uint64_t noise_key;
  Indices positions;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_ATTENTION_ARGUMENTS_H_
