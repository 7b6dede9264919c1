#ifndef LOCKSTEP_RUNTIME_JOB_CSR_FEATURIZER_H_
#define LOCKSTEP_RUNTIME_JOB_CSR_FEATURIZER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "runtime/ingest/labels.h"
#include "runtime/ingest/tabular_recipe.h"
#include "runtime/job/featurizer.h"
#include "runtime/job/head.h"

namespace lockstep {

// Reads LibSVM, CSV or TSV. A batch's inputs are a CSR matrix [rows, features], and its labels are
// what `targets` asks for.
class CsrFeaturizer final : public Featurizer {
 public:
  // The lines under [data] that `lockstep init` writes.
  static constexpr const char* kTemplate =
      R"(train = "train.csv"       # CSV, TSV or LibSVM: a path, a glob or a list; .gz works
# label_column = "label"  # tables only; `lockstep inspect FILE` shows what is guessed
# ignore = ["id"]         # likewise `categorical` and `numeric`)";

  // How a tabular file is encoded unless the job says otherwise.
  struct Defaults {
    // Whether numeric columns are bucketed or scaled.
    ColumnKind numbers;
    // The most features that categorical and bucketed columns are hashed into.
    int64_t hashed_features;
  };

  CsrFeaturizer(Settings& settings, bool trained, Targets targets, Defaults defaults);

  RowFormat TrainingFormat(const DataFiles& files) override;
  DataSplit Fit(const DataFiles& files, const std::shared_ptr<const Rows>& rows,
                double valid_fraction, RandomKey key) override;
  RowFormat Format(bool with_labels) const override;
  std::shared_ptr<const Dataset> Samples(const std::shared_ptr<const Rows>& rows,
                                         bool with_labels) const override;
  Tensor AsInputs(const Tensor& samples) const override;
  std::string Guesses() const override;
  void Describe(nlohmann::ordered_json& description) const override;

  // How the columns of a tabular file become features. It is empty for LibSVM.
  const std::optional<TabularRecipe>& recipe() const { return recipe_; }
  // 0 while the job leaves it to data that has not been read.
  int64_t features() const { return features_.value_or(0); }

 private:
  void ReadChoices(Settings& settings);
  void Restore(Settings& saved);
  bool IsTabular(const DataFiles& files) const;
  void SettleRecipe(const DataFiles& files);
  void AdoptLabelColumn(const DataFiles& files, TabularRecipe& recipe) const;
  RowFormat FormatWith(LabelKind kind, bool is_training) const;
  LabelKind label_kind() const {
    return targets_.most_classes > 0 ? LabelKind::kClass : LabelKind::kValue;
  }
  std::shared_ptr<const Dataset> DatasetOf(const std::shared_ptr<const Rows>& rows,
                                           std::optional<Numbering> classes,
                                           bool with_labels) const;

  const Targets targets_;
  const Defaults defaults_;
  // Whether the files are tabular and not LibSVM. It is empty if the job leaves that to the files.
  std::optional<bool> reads_tabular_;
  ColumnChoices choices_;
  std::optional<int64_t> features_;
  std::optional<TabularRecipe> recipe_;
  // Whether the recipe came from a saved model, so that training data must not change it.
  bool is_restored_ = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_CSR_FEATURIZER_H_
