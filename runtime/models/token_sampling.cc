#include "runtime/models/token_sampling.h"

#include <cmath>

#include "ops/elementwise/elementwise.h"
#include "ops/random/random.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"

namespace lockstep {

// Adding Gumbel noise to logits and taking the largest is a draw from their softmax.
Tensor DrawToken(const Tensor& logits, const TokenSampling& sampling, int64_t step) {
  if (!(sampling.temperature >= 0 && std::isfinite(sampling.temperature)))
    throw BadInput("Generate: the temperature must be at least 0, not ", sampling.temperature);
  if (const int64_t token = sampling.excluded_token.value_or(0);
      token < 0 || token >= logits.size(1)) {
    throw BadInput("Generate: the excluded token ", token, " is not in a vocabulary of ",
                   logits.size(1));
  }
  const Tensor scores = Cast(logits, DType::kFloat64);
  const Tensor uniform =
      RandomUniform(RandomKey(sampling.seed).Fork(step), scores.shape(), 0, 1, scores.options());
  const Tensor noisy = scores - sampling.temperature * Log(-Log(uniform));
  if (sampling.excluded_token.has_value())
    noisy.View({}, *sampling.excluded_token).CopyFrom(ScalarLike(noisy, -HUGE_VAL));
  return ArgMax(noisy, 1);
}

}  // namespace lockstep
