#ifndef LOCKSTEP_RUNTIME_JOB_CSR_FEATURIZER_H_
#define LOCKSTEP_RUNTIME_JOB_CSR_FEATURIZER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "runtime/ingest/labels.h"
#include "runtime/ingest/libsvm/libsvm_source.h"
#include "runtime/job/featurizer.h"
#include "runtime/job/head.h"
#include "runtime/job/table_encoding.h"

namespace lockstep {

// Reads LibSVM, CSV or TSV. A batch's inputs are a CSR matrix [rows, features], and its labels are
// what `targets` asks for. With `has_column_tables` it reads only tables, and a batch has the
// features that InputsOfSide names.
class CsrFeaturizer final : public Featurizer {
 public:
  // The lines under [data] that `lockstep init` writes.
  static constexpr const char* kTemplate =
      R"(train = "train.csv"       # CSV, TSV, Parquet or LibSVM: a file, folder, glob or list
# label_column = "label"  # tables only; `lockstep inspect FILE` shows what is guessed
# ignore = ["id"]         # likewise `categorical` and `numeric`)";

  // A table's hashed columns get up to `most_hashed` features, unless the job sets their number.
  CsrFeaturizer(Settings& settings, bool trained, Targets targets, int64_t most_hashed,
                bool has_column_tables = false);

  void Resume(Settings& stored) override;
  void Study(const Survey& survey) override;
  RowFormat TrainingFormat(const DataFiles& files) override;
  DataSplit Fit(const DataFiles& files, const std::shared_ptr<const Rows>& rows,
                double valid_fraction, RandomKey key) override;
  RowFormat Format(bool with_labels) const override;
  std::shared_ptr<const Dataset> Samples(const std::shared_ptr<const Rows>& rows,
                                         bool with_labels) const override;
  Tensor AsInputs(const Tensor& samples) const override;
  std::string Guesses() const override;
  void Describe(nlohmann::ordered_json& description) const override;

  const Schema* schema() const override { return table_.has_value() ? table_->schema() : nullptr; }
  const std::optional<TableEncoding>& table() const { return table_; }
  // 0 while the job leaves it to data that has not been read.
  int64_t features() const { return features_.value_or(0); }

 private:
  void ReadChoices(Settings& settings);
  void UseSyntheticData(Settings& settings);
  void Restore(Settings& saved);
  bool IsTabular(const DataFiles& files) const;
  void WarmStart(Settings& saved);
  void StudyTable(const Survey& survey);
  bool fits_units() const { return !has_units_ && label_kind() == LabelKind::kValue; }
  RowFormat FormatWith(LabelKind kind, bool is_training) const;
  LabelKind label_kind() const {
    return targets_.most_classes > 0 ? LabelKind::kClass : LabelKind::kValue;
  }
  std::shared_ptr<const Dataset> DatasetOf(const std::shared_ptr<const Rows>& rows,
                                           std::optional<Numbering> classes,
                                           bool with_labels) const;

  const Targets targets_;
  const int64_t most_hashed_;
  const bool has_column_tables_;
  // Whether the files are tabular and not LibSVM. It is empty if the job leaves that to the files.
  std::optional<bool> reads_tabular_;
  ColumnChoices choices_;
  std::optional<int64_t> features_;
  // The features of the model that training starts from, or 0.
  int64_t initial_features_ = 0;
  std::optional<TableEncoding> table_;
  // Whether the encoding came from a saved model, so that training data can only extend it.
  bool is_restored_ = false;
  // Whether the target's units are settled, so that training data must not change them.
  bool has_units_ = false;
  LabelWeights label_weights_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_CSR_FEATURIZER_H_
