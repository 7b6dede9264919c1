#ifndef LOCKSTEP_RUNTIME_JOB_TEXT_FEATURIZER_H_
#define LOCKSTEP_RUNTIME_JOB_TEXT_FEATURIZER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ingest/row_datasets.h"
#include "runtime/ingest/subword/tokenizer.h"
#include "runtime/ingest/tokens.h"
#include "runtime/job/featurizer.h"

namespace lockstep {

// What a transformer asks of its featurizer.
struct TextLimits {
  // If set, it takes the place of a vocabulary that is made from the training data.
  std::optional<Tokenizer> tokenizer;
  // What tells the tokenizer from others, for the cache.
  std::string tokenizer_key;
  // The rows of a pretrained embedding, which may be more than the tokenizer has tokens.
  int64_t embedding_rows = 0;
  // The most tokens in a sample, if there is a limit.
  std::optional<int64_t> most_tokens;
  // A pretrained classifier's labels. If the data has just these, they keep this order.
  Names label_order;
};

// The base of the featurizers whose samples are sequences of token ids. It holds the vocabulary.
class TextFeaturizer : public Featurizer {
 public:
  const Vocabulary& vocabulary() const { return vocabulary_; }
  // The number of rows that the model's embedding needs.
  int64_t token_count() const {
    return limits_.tokenizer.has_value() ? limits_.embedding_rows : vocabulary_.size();
  }
  void Describe(nlohmann::ordered_json& description) const override;

 protected:
  TextFeaturizer(Settings& settings, bool trained, bool reads_tabular, TextLimits limits);

  const TextLimits& limits() const { return limits_; }
  // `format` with its tokens made by `rule`, and a note on the texts that this cuts.
  RowFormat WithTokenRule(RowFormat format, const TokenRule& rule) const;
  void SetVocabulary(Vocabulary vocabulary);

  // The vocabulary to parse files with, or null if it is still to be made from the training data.
  const Vocabulary* known_tokens() const { return has_vocabulary_ ? &vocabulary_ : nullptr; }
  // The numbering of tokens in rows that were parsed with the vocabulary.
  Numbering own_numbering() const { return {token_count()}; }
  // The numbering of tokens in the training rows, which may have been parsed without one.
  Numbering NumberingAsRead(const Rows& rows) const;
  // How often `data` has each token among its inputs.
  static std::vector<int64_t> CountTokens(const Dataset& data, const Numbering& tokens);
  // Makes the vocabulary from the rows' tokens and their counts, unless there is one already.
  // Returns the map from the rows' token numbers to the vocabulary's.
  Numbering SettleVocabulary(const Rows& rows, const std::vector<int64_t>& counts);

 private:
  const TextLimits limits_;
  const int64_t min_count_;
  Vocabulary vocabulary_;
  // An embedding's rows are loaded by number, so train.init_from keeps the old model's vocabulary.
  bool has_vocabulary_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_TEXT_FEATURIZER_H_
