#ifndef LOCKSTEP_RUNTIME_MODELS_TEXT_MODEL_H_
#define LOCKSTEP_RUNTIME_MODELS_TEXT_MODEL_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/data/tokens.h"
#include "runtime/models/built_in_model.h"
#include "runtime/nn/layers.h"

namespace lockstep {

// What the text models share: a vocabulary, an embedding, a recurrent stack and an output layer.
class TextModel : public BuiltInModel {
 public:
  OptimizerKind default_optimizer() const final { return OptimizerKind::kAdam; }
  double ParameterCount() const final;
  void Build(const Module& module) override;

 protected:
  TextModel(Settings& settings, bool trained, bool bidirectional);

  virtual int64_t OutputCount() const = 0;

  // Cuts the vocabulary down to what `train` uses, and renumbers `ids`, all of the data's, in
  // place.
  // Returns how often `train` has each token.
  std::vector<int64_t> SettleVocabulary(const Dataset& train, const Tensor& ids);

  RecurrentResult Encode(const Ragged& ids, const Noise& noise,
                         const RecurrentState& initial = {}) const;
  // The top layer's last hidden states, [sequences, directions * hidden].
  Tensor TopState(const RecurrentState& state) const;
  Tensor Output(const Tensor& features) const { return layers_->output(features); }
  const Tensor& output_bias() const { return layers_->output.bias; }
  double dropout() const { return dropout_; }

  void DescribeLayers(nlohmann::ordered_json& description) const;
  // As CSV: the likeliest of `names` for each sample, and its probability.
  static void PrintLikeliest(const World& world, const Dataset& data,
                             const std::function<Tensor(const Batch&)>& logits,
                             const std::vector<std::string>& names);

  Vocabulary vocabulary_;
  // Those of a trained model, or of the one that training starts from.
  std::vector<std::string> labels_;

 private:
  struct Layers {
    Embedding embedding;
    Rnn rnn;
    Linear output;
  };

  int64_t directions() const { return rnn_.bidirectional ? 2 : 1; }

  RnnOptions rnn_;
  double dropout_;
  int64_t min_count_;
  // Rows are loaded by number, so a warm start keeps the old model's vocabulary.
  std::optional<Vocabulary> inherited_;
  std::unique_ptr<Layers> layers_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_TEXT_MODEL_H_
