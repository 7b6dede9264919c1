#include "ops/ragged/token_kernels.h"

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
