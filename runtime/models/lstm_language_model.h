#ifndef LOCKSTEP_RUNTIME_MODELS_LSTM_LANGUAGE_MODEL_H_
#define LOCKSTEP_RUNTIME_MODELS_LSTM_LANGUAGE_MODEL_H_

#include <cstdint>
#include <vector>

#include "runtime/models/lstm_encoder.h"
#include "runtime/models/token_sampling.h"

namespace [[gnu::visibility("default")]] lockstep {

// The network of the built-in model `lstm_lm`: an LstmEncoder that reads in one direction, and a
// linear layer, "output", that scores each token of the vocabulary as the next one.
class LstmLanguageModel {
 public:
  using Sampling = TokenSampling;

  LstmLanguageModel(const Module& module, const LstmEncoderOptions& options);

  // Sets the output's bias to the logarithm of each token's frequency, given how often the training
  // text has each. Otherwise the first steps learn the frequencies by saturating the cells, and
  // training takes epochs to recover.
  void StartAtFrequencies(const std::vector<int64_t>& counts) const;

  // Maps sequences of token ids to the logits of the token after each one, [tokens, vocabulary].
  // Give it Batch::noise for dropout in training.
  Tensor operator()(const Ragged& ids, const Noise& noise = {}) const;

  // The logits of the token that follows each whole sequence, [sequences, vocabulary].
  Tensor NextLogits(const Ragged& ids) const;

  // Draws the tokens that follow `prompt`, which may be empty, one at a time.
  std::vector<int64_t> Generate(const std::vector<int32_t>& prompt, const Sampling& sampling) const;

 private:
  LstmEncoder encoder_;
  Linear output_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_LSTM_LANGUAGE_MODEL_H_
