#ifndef LOCKSTEP_RUNTIME_MODELS_LSTM_ENCODER_H_
#define LOCKSTEP_RUNTIME_MODELS_LSTM_ENCODER_H_

#include <cstdint>
#include <string>

#include "runtime/nn/layers.h"

namespace [[gnu::visibility("default")]] lockstep {

struct LstmEncoderOptions {
  // The number of rows of the embedding table. Token ids are below it.
  int64_t vocabulary = 0;
  // The width of a token's embedding.
  int64_t embedding = 128;
  // The width of the hidden state, for each direction.
  int64_t hidden = 128;
  int64_t layers = 1;
  CellKind cell = CellKind::kLstm;
  bool bidirectional = false;
  // The dropout rate after the embedding, and before the output layer of a network built on it.
  double dropout = 0;
  bool use_cudnn = false;
  // For a sharded embedding: the name of the batch's feature that holds the tokens.
  std::string input = "inputs";
};

// An embedding table, "embedding", under a stack of recurrent layers, "lstm". It is the body of
// LstmClassifier and of LstmLanguageModel.
class LstmEncoder {
 public:
  LstmEncoder(const Module& module, const LstmEncoderOptions& options);

  // Runs sequences of token ids from the state `initial`, or from zeros. Give it Batch::noise for
  // dropout in training.
  RecurrentResult operator()(const Ragged& ids, const Noise& noise = {},
                             const RecurrentState& initial = {}) const;

  // The top layer's hidden states in `state`, with the directions joined: [sequences, width()].
  Tensor TopState(const RecurrentState& state) const;

  // The width of the output for one token.
  int64_t width() const { return directions() * options_.hidden; }
  const LstmEncoderOptions& options() const { return options_; }

 private:
  int64_t directions() const { return options_.bidirectional ? 2 : 1; }

  LstmEncoderOptions options_;
  Embedding embedding_;
  Rnn rnn_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_LSTM_ENCODER_H_
