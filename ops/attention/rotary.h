#ifndef LOCKSTEP_OPS_ATTENTION_ROTARY_H_
#define LOCKSTEP_OPS_ATTENTION_ROTARY_H_

#include <cstdint>

#include "ops/ragged/ragged.h"
#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

struct RotaryOptions {
  int64_t heads = 1;
  double base = 10'000;
  // The position of each sequence's first token, which is above 0 after a cache of earlier ones.
  int64_t first_position = 0;
};

// Rotary positions for queries or keys, whose rows hold heads of an even width side by side. As in
// Transformers' Llama, columns i and i + width / 2 of a head are a pair, which is turned by the
// angle position / base^(2 i / width).
Ragged Rotary(const Ragged& x, const RotaryOptions& options = {});
// Rotary for a dense batch [sequences, steps, columns].
Tensor Rotary(const Tensor& x, const RotaryOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_ATTENTION_ROTARY_H_
