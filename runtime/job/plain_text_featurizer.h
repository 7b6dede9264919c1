#ifndef LOCKSTEP_RUNTIME_JOB_PLAIN_TEXT_FEATURIZER_H_
#define LOCKSTEP_RUNTIME_JOB_PLAIN_TEXT_FEATURIZER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/job/text_featurizer.h"

namespace lockstep {

// Reads plain text for a language model. A labelled sample is a window of tokens, each labelled
// with the token after it. A sample with no labels is one line.
class PlainTextFeaturizer final : public TextFeaturizer {
 public:
  // The lines under [data] that `lockstep init` writes.
  static constexpr const char* kTemplate =
      R"(train = "train.txt"       # plain text or Parquet: a file, folder, glob or list)";
  static constexpr int64_t kDefaultWindow = 128;

  PlainTextFeaturizer(Settings& settings, bool trained, TextLimits limits = {});

  // The value of model.window, whose default is at most `positions`.
  static int64_t ReadWindow(Settings& settings, std::optional<int64_t> positions);

  RowFormat TrainingFormat(const DataFiles& files) override;
  DataSplit Fit(const DataFiles& files, const std::shared_ptr<const Rows>& rows,
                double valid_fraction, RandomKey key) override;
  RowFormat Format(bool with_labels) const override;
  std::shared_ptr<const Dataset> Samples(const std::shared_ptr<const Rows>& rows,
                                         bool with_labels) const override;
  Parts<Dataset> LabelledSamples(const Parts<std::shared_ptr<const Rows>>& chunks) const override;
  const Names& classes() const override {
    return subwords_.empty() ? vocabulary().tokens() : subwords_;
  }
  void Describe(nlohmann::ordered_json& description) const override;

  // How often the training text has each token of the vocabulary. Fit counts them.
  const std::vector<int64_t>& token_counts() const { return counts_; }

  // The ids of the tokens in `text`. Throws BadInput unless it is UTF-8.
  std::vector<int32_t> Encode(const std::string& text) const;
  // `text`, followed by the tokens with these ids.
  std::string Continue(std::string text, const std::vector<int64_t>& ids) const;

 private:
  void UseSyntheticData(Settings& settings);

  TokenKind kind_;
  const int64_t window_;
  // The column that a Parquet file has its text in, if the job names one.
  const std::optional<std::string> text_column_;
  std::vector<int64_t> counts_;
  // The text of each of a tokenizer's tokens.
  Names subwords_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_PLAIN_TEXT_FEATURIZER_H_
