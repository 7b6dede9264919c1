#ifndef LOCKSTEP_RUNTIME_MODELS_TRANSFORMER_OPTIONS_H_
#define LOCKSTEP_RUNTIME_MODELS_TRANSFORMER_OPTIONS_H_

#include <cstdint>
#include <optional>

namespace [[gnu::visibility("default")]] lockstep {

// The sizes and rates of a BertClassifier or a Gpt.
struct TransformerOptions {
  // The number of rows of the embedding. Token ids are below it.
  int64_t vocabulary = 0;
  // The most tokens in a sequence.
  int64_t positions = 512;
  int64_t layers = 4;
  int64_t width = 256;
  int64_t heads = 4;
  // The width of each layer's hidden values. By default it is four times `width`.
  std::optional<int64_t> feed_forward;
  // The norms' epsilon. By default it is 1e-12 for BERT and 1e-5 for GPT.
  std::optional<double> epsilon;
  // Whether GELU uses erf, and not tanh. By default BERT's does, and GPT's does not.
  std::optional<bool> has_exact_gelu;
  // The dropout rate on each block's output, and the default for the three rates after it.
  double dropout = 0;
  std::optional<double> attention_dropout;
  std::optional<double> embedding_dropout;
  std::optional<double> classifier_dropout;
  // The number of BERT's token types. Every token is of the first.
  int64_t token_types = 2;
  // Whether backward computes each layer again, so that its activations are not kept.
  bool recomputes = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_TRANSFORMER_OPTIONS_H_
