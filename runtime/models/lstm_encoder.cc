#include "runtime/models/lstm_encoder.h"

#include <vector>

#include "ops/shape/shape_ops.h"

namespace lockstep {

LstmEncoder::LstmEncoder(const Module& module, const LstmEncoderOptions& options)
    : options_(options),
      embedding_(module.Child("embedding"), options.vocabulary, options.embedding,
                 EmbeddingOptions{.features = {options.input}}),
      rnn_(module.Child("lstm"), {.cell = options.cell,
                                  .inputs = options.embedding,
                                  .hidden = options.hidden,
                                  .layers = options.layers,
                                  .bidirectional = options.bidirectional,
                                  .use_cudnn = options.use_cudnn}) {}

RecurrentResult LstmEncoder::operator()(const Ragged& ids, const Noise& noise,
                                        const RecurrentState& initial) const {
  // With no dropout between them, the first recurrent layer can look the embeddings up itself.
  if (options_.dropout == 0 || !noise.positions.defined())
    return rnn_(ids, {.initial = initial, .table = embedding_.weight});
  return rnn_(
      Dropout(ids.With(embedding_(ids.values())), options_.dropout, noise.Fork("embedding")),
      {.initial = initial});
}

Tensor LstmEncoder::TopState(const RecurrentState& state) const {
  const std::vector<Tensor> by_direction = Unstack(state.hidden);
  return Concatenate({by_direction.end() - directions(), by_direction.end()}, 1);
}

}  // namespace lockstep
