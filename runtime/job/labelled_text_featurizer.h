#ifndef LOCKSTEP_RUNTIME_JOB_LABELLED_TEXT_FEATURIZER_H_
#define LOCKSTEP_RUNTIME_JOB_LABELLED_TEXT_FEATURIZER_H_

#include <memory>
#include <string>

#include "runtime/job/text_featurizer.h"

namespace lockstep {

// Reads CSV, TSV or JSON Lines with a text and a label in each row. A sample is the text's tokens,
// and its label is an int32 class.
class LabelledTextFeaturizer final : public TextFeaturizer {
 public:
  // The lines under [data] that `lockstep init` writes.
  static constexpr const char* kTemplate =
      R"(train = "train.csv"       # CSV, TSV, JSON Lines or Parquet: a file, folder, glob or list
text_column = "text"
label_column = "label")";

  LabelledTextFeaturizer(Settings& settings, bool trained, TextLimits limits = {});

  RowFormat TrainingFormat(const DataFiles& files) override;
  DataSplit Fit(const DataFiles& files, const std::shared_ptr<const Rows>& rows,
                double valid_fraction, RandomKey key) override;
  RowFormat Format(bool with_labels) const override;
  std::shared_ptr<const Dataset> Samples(const std::shared_ptr<const Rows>& rows,
                                         bool with_labels) const override;
  void Describe(nlohmann::ordered_json& description) const override;

 private:
  RowFormat FormatWith(const LabelRule& labels) const;

  const std::string text_column_;
  const std::string label_column_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_LABELLED_TEXT_FEATURIZER_H_
