#ifndef LOCKSTEP_RUNTIME_MODELS_LSTM_CLASSIFIER_H_
#define LOCKSTEP_RUNTIME_MODELS_LSTM_CLASSIFIER_H_

#include <cstdint>

#include "runtime/models/lstm_encoder.h"

namespace [[gnu::visibility("default")]] lockstep {

// The network of the built-in model `lstm_classifier`: an LstmEncoder, pooling over each sequence,
// and a linear layer, "output".
class LstmClassifier {
 public:
  // The maximum or the mean of the tokens' outputs, or the top layer's last hidden states.
  enum class Pooling : uint8_t { kMax, kMean, kLast };

  LstmClassifier(const Module& module, const LstmEncoderOptions& options, int64_t classes,
                 Pooling pooling = Pooling::kMax);

  // Maps sequences of token ids to logits [sequences, classes]. Give it Batch::noise for dropout in
  // training.
  Tensor operator()(const Ragged& ids, const Noise& noise = {}) const;

 private:
  LstmEncoder encoder_;
  Pooling pooling_;
  Linear output_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_LSTM_CLASSIFIER_H_
