#ifndef LOCKSTEP_RUNTIME_JOB_FEATURE_MODEL_H_
#define LOCKSTEP_RUNTIME_JOB_FEATURE_MODEL_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ingest/labels.h"
#include "runtime/ingest/tabular_recipe.h"
#include "runtime/job/built_in_model.h"

namespace lockstep {

// What fm and mlp share: rows of features from LibSVM or from a table, and their labels.
class FeatureModel : public BuiltInModel {
 public:
  RowFormat TrainingFormat(const Source& source) final;
  DataSplit Fit(const Source& source, const std::shared_ptr<const Rows>& rows,
                double valid_fraction, RandomKey key) final;
  std::string Guesses() const final;
  RowFormat Format(bool with_labels) const final;
  std::shared_ptr<const Dataset> Samples(const std::shared_ptr<const Rows>& rows,
                                         bool with_labels) const final;
  Tensor AsInputs(const Tensor& samples) const final;

  // Empty for LibSVM.
  const std::optional<TabularRecipe>& recipe() const { return recipe_; }
  int64_t features() const { return features_.value_or(0); }

 protected:
  struct Traits {
    // 0 for regression.
    int64_t most_classes;
    DType label_type;
    ColumnKind numbers;
    // By default, for a table.
    int64_t hashed_features;
  };

  FeatureModel(Settings& settings, bool trained, Traits traits);

  const std::vector<std::string>& labels() const { return labels_; }
  // Of linear layers with these widths, one after the other.
  static double ParametersOfLayers(int64_t inputs, const std::vector<int64_t>& widths);
  // Adds the labels and the recipe.
  void DescribeData(nlohmann::ordered_json& description) const;

 private:
  void ReadChoices(Settings& settings);
  void Restore(Settings& saved);
  bool IsTable(const Source& source) const;
  void SettleRecipe(const Source& source);
  RowFormat FormatWith(LabelKind kind, bool is_training) const;
  LabelKind label_kind() const {
    return traits_.most_classes > 0 ? LabelKind::kClass : LabelKind::kValue;
  }
  std::shared_ptr<const Dataset> DatasetOf(const std::shared_ptr<const Rows>& rows,
                                           std::optional<Numbering> classes,
                                           bool with_labels) const;

  const Traits traits_;
  // Empty if the job leaves it to the files.
  std::optional<bool> reads_tables_;
  ColumnChoices choices_;
  std::optional<int64_t> features_;
  std::optional<TabularRecipe> recipe_;
  // Whether that is a loaded model's, or a warm start's, and so stays as it is.
  bool is_restored_ = false;
  std::vector<std::string> labels_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_FEATURE_MODEL_H_
