#ifndef LOCKSTEP_RUNTIME_JOB_TEXT_MODEL_H_
#define LOCKSTEP_RUNTIME_JOB_TEXT_MODEL_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/ingest/row_datasets.h"
#include "runtime/ingest/tokens.h"
#include "runtime/job/built_in_model.h"
#include "runtime/nn/layers.h"

namespace lockstep {

// What the text models share: a vocabulary, an embedding, a recurrent stack and an output layer.
class TextModel : public BuiltInModel {
 public:
  OptimizerKind default_optimizer() const final { return OptimizerKind::kAdam; }
  double ParameterCount() const final;
  void Build(const Module& module) override;

 protected:
  TextModel(Settings& settings, bool trained, bool bidirectional, bool reads_tables);

  virtual int64_t OutputCount() const = 0;

  // Null while the vocabulary is still to be learnt.
  const Vocabulary* known_tokens() const { return has_vocabulary_ ? &vocabulary_ : nullptr; }
  // For rows that were read with it.
  Numbering own_numbering() const { return {vocabulary_.size()}; }
  // For training rows, before that.
  Numbering NumberingAsRead(const Rows& rows) const;
  // How often `data` has each token among its inputs.
  static std::vector<int64_t> CountTokens(const Dataset& data, const Numbering& tokens);
  // Makes the vocabulary of the rows' tokens that have these counts, unless there is one already.
  Numbering SettleVocabulary(const Rows& rows, const std::vector<int64_t>& counts);

  RecurrentResult Encode(const Ragged& ids, const Noise& noise,
                         const RecurrentState& initial = {}) const;
  // The top layer's last hidden states, [sequences, directions * hidden].
  Tensor TopState(const RecurrentState& state) const;
  Tensor Output(const Tensor& features) const { return layers_->output(features); }
  const Tensor& output_bias() const { return layers_->output.bias; }
  double dropout() const { return dropout_; }
  int64_t directions() const { return rnn_.bidirectional ? 2 : 1; }

  void DescribeLayers(nlohmann::ordered_json& description) const;

  Vocabulary vocabulary_;
  // Those of a trained model, or of the one that training starts from.
  std::vector<std::string> labels_;

 private:
  struct Layers {
    Embedding embedding;
    Rnn rnn;
    Linear output;
  };

  RnnOptions rnn_;
  double dropout_;
  int64_t min_count_;
  // Rows are loaded by number, so a warm start keeps the old model's vocabulary.
  bool has_vocabulary_ = false;
  std::unique_ptr<Layers> layers_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_TEXT_MODEL_H_
