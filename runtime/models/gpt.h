#ifndef LOCKSTEP_RUNTIME_MODELS_GPT_H_
#define LOCKSTEP_RUNTIME_MODELS_GPT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ops/ragged/ragged.h"
#include "runtime/models/token_sampling.h"
#include "runtime/models/transformer_options.h"
#include "runtime/nn/module.h"

namespace lockstep::internal {
struct GptWeights;
}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// The network of the built-in model `gpt`, with the parameters of Transformers' GPT2LMHeadModel.
// The tokens' embedding is also the output layer.
class Gpt {
 public:
  Gpt(const Module& module, const TransformerOptions& options);

  // Maps sequences of token ids to each token's final state. Give it Batch::noise for dropout in
  // training.
  Ragged operator()(const Ragged& ids, const Noise& noise = {}) const;
  // Maps states [..., width] to the logits of the tokens that follow, [..., vocabulary].
  Tensor Logits(const Tensor& states) const;
  // The cross-entropy of each token's label, which never holds the logits of all tokens.
  Tensor Losses(const Ragged& ids, const Tensor& labels, const Noise& noise = {}) const;

  // Draws the tokens that follow `prompt`, which has at least one, and ends early before
  // `end_token`. Keys and values are cached. When the model's positions are full, it goes on from
  // the later half of them.
  std::vector<int64_t> Generate(const std::vector<int32_t>& prompt, const TokenSampling& sampling,
                                std::optional<int64_t> end_token = std::nullopt) const;

 private:
  std::shared_ptr<const internal::GptWeights> weights_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_GPT_H_
