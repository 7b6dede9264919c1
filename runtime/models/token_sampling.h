#ifndef LOCKSTEP_RUNTIME_MODELS_TOKEN_SAMPLING_H_
#define LOCKSTEP_RUNTIME_MODELS_TOKEN_SAMPLING_H_

#include <cstdint>
#include <optional>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// How a language model draws its tokens.
struct TokenSampling {
  // The number of tokens to draw.
  int64_t length = 200;
  // Divides the logits. 0 always takes the likeliest token.
  double temperature = 1;
  uint64_t seed = 1;
  // A token that is never drawn, such as the one for unknown words.
  std::optional<int64_t> excluded_token;
};

// Draws token number `step` of a text from logits [1, vocabulary], as int64 [1].
Tensor DrawToken(const Tensor& logits, const TokenSampling& sampling, int64_t step);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_TOKEN_SAMPLING_H_
