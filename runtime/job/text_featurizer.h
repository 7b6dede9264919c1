#ifndef LOCKSTEP_RUNTIME_JOB_TEXT_FEATURIZER_H_
#define LOCKSTEP_RUNTIME_JOB_TEXT_FEATURIZER_H_

#include <cstdint>
#include <vector>

#include "runtime/ingest/row_datasets.h"
#include "runtime/ingest/tokens.h"
#include "runtime/job/featurizer.h"

namespace lockstep {

// The base of the featurizers whose samples are sequences of token ids. It holds the vocabulary.
class TextFeaturizer : public Featurizer {
 public:
  const Vocabulary& vocabulary() const { return vocabulary_; }
  void Describe(nlohmann::ordered_json& description) const override;

 protected:
  TextFeaturizer(Settings& settings, bool trained, bool reads_tabular);

  // The vocabulary to parse files with, or null if it is still to be made from the training data.
  const Vocabulary* known_tokens() const { return has_vocabulary_ ? &vocabulary_ : nullptr; }
  // The numbering of tokens in rows that were parsed with the vocabulary.
  Numbering own_numbering() const { return {vocabulary_.size()}; }
  // The numbering of tokens in the training rows, which may have been parsed without one.
  Numbering NumberingAsRead(const Rows& rows) const;
  // How often `data` has each token among its inputs.
  static std::vector<int64_t> CountTokens(const Dataset& data, const Numbering& tokens);
  // Makes the vocabulary from the rows' tokens and their counts, unless there is one already.
  // Returns the map from the rows' token numbers to the vocabulary's.
  Numbering SettleVocabulary(const Rows& rows, const std::vector<int64_t>& counts);

 private:
  const int64_t min_count_;
  Vocabulary vocabulary_;
  // An embedding's rows are loaded by number, so train.init_from keeps the old model's vocabulary.
  bool has_vocabulary_ = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_TEXT_FEATURIZER_H_
