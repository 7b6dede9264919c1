#include "runtime/models/lstm_classifier.h"

namespace lockstep {

LstmClassifier::LstmClassifier(const Module& module, const LstmEncoderOptions& options,
                               int64_t classes, Pooling pooling)
    : encoder_(module, options),
      pooling_(pooling),
      output_(module.Child("output"), encoder_.width(), classes) {}

Tensor LstmClassifier::operator()(const Ragged& ids, const Noise& noise) const {
  const auto [outputs, last] = encoder_(ids, noise);
  const Tensor pooled = pooling_ == Pooling::kLast  ? encoder_.TopState(last)
                        : pooling_ == Pooling::kMax ? MaxOverTime(outputs)
                                                    : MeanOverTime(outputs);
  return output_(Dropout(pooled, encoder_.options().dropout, noise.Fork("pooled")));
}

}  // namespace lockstep
