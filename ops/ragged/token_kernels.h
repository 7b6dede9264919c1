#ifndef LOCKSTEP_OPS_RAGGED_TOKEN_KERNELS_H_
#define LOCKSTEP_OPS_RAGGED_TOKEN_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

// For step s of sequence i, out[starts[i] + s] = bases[i] + s * stride. Tokens past the last are 0.
struct NumberTokens {
  const int64_t* starts;
  int64_t sequences;
  Indices bases;  // Null for zeros.
  int64_t stride;
  int64_t* out;
  int64_t tokens;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

void Run(Queue queue, const kernels::NumberTokens& k) {
  const auto number = [=] LOCKSTEP_DEVICE(int64_t token) {
    const int64_t sequence = SegmentOf(k.starts, k.sequences, token);
    if (sequence == k.sequences) {
      k.out[token] = 0;
      return;
    }
    const int64_t base = k.bases.data != nullptr ? k.bases[sequence] : 0;
    k.out[token] = base + (token - k.starts[sequence]) * k.stride;
  };
  ParallelFor(queue, k.tokens, number, /*cost=*/8);
}

LOCKSTEP_EXPORT(kernels::NumberTokens);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_RAGGED_TOKEN_KERNELS_H_
