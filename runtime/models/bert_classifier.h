#ifndef LOCKSTEP_RUNTIME_MODELS_BERT_CLASSIFIER_H_
#define LOCKSTEP_RUNTIME_MODELS_BERT_CLASSIFIER_H_

#include <cstdint>
#include <memory>

#include "ops/ragged/ragged.h"
#include "runtime/models/transformer_options.h"
#include "runtime/nn/module.h"

namespace lockstep::internal {
struct BertWeights;
}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// The network of the built-in model `bert_classifier`, with the parameters of Transformers'
// BertForSequenceClassification. It classifies a sequence by the output for its first token.
class BertClassifier {
 public:
  BertClassifier(const Module& module, const TransformerOptions& options, int64_t classes);

  // Maps sequences of token ids to logits [sequences, classes]. Give it Batch::noise for dropout in
  // training.
  Tensor operator()(const Ragged& ids, const Noise& noise = {}) const;

 private:
  std::shared_ptr<const internal::BertWeights> weights_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_BERT_CLASSIFIER_H_
