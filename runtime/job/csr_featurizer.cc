#include "runtime/job/csr_featurizer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "nlohmann/json.hpp"
#include "ops/sparse/sparse.h"
#include "runtime/ingest/libsvm/libsvm.h"
#include "runtime/ingest/libsvm/libsvm_source.h"
#include "runtime/ingest/text/tabular_sampling.h"
#include "runtime/ingest/text/tabular_source.h"
#include "runtime/job/model_store.h"
#include "runtime/job/saved_recipe.h"

namespace lockstep {
namespace {

constexpr const char* kTabularKeys[] = {"data.label_column", "data.categorical", "data.numeric",
                                        "data.ignore",       "data.numbers",     "data.columns",
                                        "data.header",       "data.separator",   "data.decimal"};

void RequireTwoLabels(const DataFiles& files, const RowSummary& summary) {
  if (summary.labels.size() <= 2) return;
  RequireNoMissingLabel(files, summary);
  throw BadInput(
      files.Where(summary.labels[2].first_seen), ": a third label, ",
      ShowLabel(summary.labels[2].name), ", after ", ShowLabel(summary.labels[0].name), " and ",
      ShowLabel(summary.labels[1].name),
      ". fm tells two labels apart; for more, set model.kind = \"mlp\", and to predict a "
      "number, model.task = \"regression\"");
}

void SetScalings(const std::vector<RowSummary::Moments>& measured, int reader_version,
                 TabularRecipe& recipe) {
  size_t next = 0;
  for (ColumnRecipe& column : recipe.columns) {
    if (column.kind != ColumnKind::kScaled) continue;
    const RowSummary::Moments& moments = measured.at(next++);
    if (moments.count == 0) continue;
    const double shift = moments.sum / moments.count;
    const double variance = moments.squares / moments.count - shift * shift;
    column.mean = moments.first + shift;
    column.deviation = variance > 0 ? std::sqrt(variance) : 1;
    if (reader_version >= 2) column.extremes = {moments.least, moments.most};
  }
}

}  // namespace

CsrFeaturizer::CsrFeaturizer(Settings& settings, bool trained, Targets targets, Defaults defaults)
    : Featurizer(settings, /*reads_tabular=*/true),
      targets_(targets),
      defaults_(defaults),
      features_(settings.Integer("model.features", 1, kLargestLibSvmIndex + 1)) {
  if (!trained) {
    ReadChoices(settings);
    std::optional<Settings> warm_start = DescriptionOfWarmStart(settings);
    // A binary model on LibSVM needs nothing of the old one: indices mean the same to both, and
    // the larger label is the positive one, whatever its name.
    if (warm_start && (warm_start->Has("model.recipe") || targets_.most_classes > 2))
      Restore(*warm_start);
    return;
  }
  if (!features_.has_value()) throw settings.Problem("model.features", "is missing");
  Restore(settings);
}

void CsrFeaturizer::ReadChoices(Settings& settings) {
  const auto list = [&](const char* key) { return settings.Words(key).value_or(Names()); };
  choices_ = {.label = settings.Word("data.label_column"),
              .categorical = list("data.categorical"),
              .numeric = list("data.numeric"),
              .ignored = list("data.ignore"),
              .numbers = defaults_.numbers,
              .most_classes = targets_.most_classes};
  if (const auto numbers = settings.Choice("data.numbers", {"bucketed", "scaled"}))
    choices_.numbers = *numbers == 0 ? ColumnKind::kBucketed : ColumnKind::kScaled;

  if (const std::optional<size_t> format =
          settings.Choice("data.format", {"libsvm", "csv", "tsv"})) {
    reads_tabular_ = *format > 0;
    data_.tables.format = *format == 2 ? TabularFormat::kTsv : TabularFormat::kCsv;
  }
  for (const char* key : kTabularKeys) {
    if (settings.Has(key) && reads_tabular_ == false)
      throw settings.Problem(key, "is for tables, and data.format is \"libsvm\"");
    if (settings.Has(key)) reads_tabular_ = true;
  }
}

void CsrFeaturizer::Restore(Settings& saved) {
  is_restored_ = true;
  if (!features_.has_value())
    features_ = saved.Integer("model.features", 1, kLargestLibSvmIndex + 1);
  recipe_ = LoadRecipe(saved, features());
  if (label_kind() != LabelKind::kClass) return;
  labels_ = saved.Words("model.labels").value_or(labels_);
  if (labels_.size() < 2 || std::ssize(labels_) > targets_.most_classes || !AreInOrder(labels_)) {
    throw saved.Problem("model.labels", "must list ", targets_.most_classes > 2 ? "at least " : "",
                        "two labels, the smaller first");
  }
}

bool CsrFeaturizer::IsTabular(const DataFiles& files) const {
  if (reads_tabular_.has_value()) return *reads_tabular_;
  // Empty files are passed over, such as the _SUCCESS that Spark leaves among its shards.
  size_t file = 0;
  while (file + 1 < files.paths().size() && files.Open<LineReader>(file)->AtEnd()) ++file;
  const std::filesystem::path& first = files.paths()[file];
  if (FormatByExtension(first) == TabularFormat::kJsonLines)
    throw BadInput(first.string(), ": this model reads LibSVM, CSV and TSV, and not JSON Lines");
  if (FormatByExtension(first).has_value()) return true;
  return !HasLibSvmExtension(first) && !MayBeLibSvm(*files.Open<LineReader>(file));
}

void CsrFeaturizer::SettleRecipe(const DataFiles& files) {
  const TabularSample sample = SampleTabularFiles(files, data_.tables, choices_.label);
  data_.tables.KeepSpaceOf(sample);
  const TabularRecipe& recipe = recipe_.emplace(MakeRecipe(sample, choices_));
  const int64_t scaled = recipe.CountOf(ColumnKind::kScaled);
  const int64_t hashed = recipe.CountOfHashed();
  if (!features_.has_value()) {
    // A small file gets a small model, with room for few collisions.
    constexpr int64_t kIdsForEachCell = 16;
    const auto enough =
        static_cast<int64_t>(std::bit_ceil<uint64_t>(kIdsForEachCell * hashed * sample.rows()));
    const int64_t most = defaults_.hashed_features;
    features_ = scaled + (hashed == 0 ? 0 : sample.is_whole ? std::min(enough, most) : most);
  }
  if (features() < scaled + std::min<int64_t>(hashed, 1)) {
    throw BadInput(sample.where, ": model.features is ", features(), ", too few for ", scaled,
                   " scaled and ", hashed, " hashed columns");
  }
}

// Makes the column that data.label_column names the label of a restored recipe. The features stay
// as they are, since the loaded weights depend on them.
void CsrFeaturizer::AdoptLabelColumn(const DataFiles& files, TabularRecipe& recipe) const {
  const TabularSample sample = SampleTabularFiles(files, data_.tables, choices_.label);
  const std::string& name = sample.names[FindLabel(sample, choices_)];
  ColumnRecipe& label = *std::ranges::find(recipe.columns, ColumnKind::kLabel, &ColumnRecipe::kind);
  Names names;
  for (const ColumnRecipe& column : recipe.columns) names.push_back(column.name);
  const std::optional<size_t> known = ColumnFinder(names).Find(name);
  if (!known.has_value()) {
    label.name = name;
    return;
  }
  ColumnKind& kind = recipe.columns[*known].kind;
  if (kind != ColumnKind::kLabel && kind != ColumnKind::kIgnored) {
    throw BadInput(sample.where, ": data.label_column names ", Quoted(name),
                   ", which the model of train.init_from reads as a feature");
  }
  std::swap(kind, label.kind);
}

RowFormat CsrFeaturizer::TrainingFormat(const DataFiles& files) {
  if (!is_restored_ && IsTabular(files)) SettleRecipe(files);
  const bool has_new_classes = is_restored_ && label_kind() == LabelKind::kClass && labels_.empty();
  if (has_new_classes && recipe_.has_value() && choices_.label.has_value())
    AdoptLabelColumn(files, *recipe_);
  RowFormat format = FormatWith(label_kind(), /*is_training=*/true);
  if (recipe_.has_value() && !is_restored_)
    format.measured_ids = recipe_->CountOf(ColumnKind::kScaled);
  format.check = [&files, is_binary = targets_.most_classes == 2](const RowSummary& summary) {
    (is_binary ? RequireTwoLabels : RequireFewLabels)(files, summary);
  };
  return format;
}

DataSplit CsrFeaturizer::Fit(const DataFiles& files, const std::shared_ptr<const Rows>& rows,
                             double valid_fraction, RandomKey key) {
  const RowSummary& summary = rows->summary();
  if (!features_.has_value()) features_ = std::max<int64_t>(summary.id_limit, 1);
  if (recipe_.has_value() && !is_restored_)
    SetScalings(summary.moments, files.reader_version(), *recipe_);
  std::optional<Numbering> classes;
  if (label_kind() == LabelKind::kClass) {
    // Rows from a shared cache may have been parsed for another model, without this check.
    if (targets_.most_classes == 2) RequireTwoLabels(files, summary);
    classes = FitLabels(files, summary, label_kind(), labels_);
  }
  return HoldOut(DatasetOf(rows, classes, /*with_labels=*/true), valid_fraction, key);
}

std::string CsrFeaturizer::Guesses() const {
  return recipe_.has_value() ? absl::StrCat("columns: ", recipe_->Summary()) : "";
}

RowFormat CsrFeaturizer::Format(bool with_labels) const {
  return FormatWith(with_labels ? label_kind() : LabelKind::kIgnored, /*is_training=*/false);
}

RowFormat CsrFeaturizer::FormatWith(LabelKind kind, bool is_training) const {
  // A binary model has no output layer that new labels could replace.
  const LabelRule labels = RuleForLabels(kind, is_training && targets_.most_classes > 2);
  if (!recipe_.has_value())
    return LibSvmFormat(
        {.features = features_, .skips_larger_indices = !is_training, .labels = labels});
  RowFormat format = TabularFeatureFormat(data_.tables, *recipe_, features(), labels);
  if (is_training && !is_restored_) format.recipe += "\nmeasured";
  return format;
}

std::shared_ptr<const Dataset> CsrFeaturizer::Samples(const std::shared_ptr<const Rows>& rows,
                                                      bool with_labels) const {
  std::optional<Numbering> classes;
  if (label_kind() == LabelKind::kClass) classes = {std::ssize(labels_)};
  return DatasetOf(rows, classes, with_labels);
}

Tensor CsrFeaturizer::AsInputs(const Tensor& samples) const {
  if (recipe_.has_value()) return Featurizer::AsInputs(samples);
  if (samples.dtype() != DType::kFloat32 || samples.rank() != 2 || samples.size(1) != features())
    throw BadInput("Predict: ", samples.Describe(), " is not float32 [rows, ", features(), "]");
  return ToCsr(samples);
}

std::shared_ptr<const Dataset> CsrFeaturizer::DatasetOf(const std::shared_ptr<const Rows>& rows,
                                                        std::optional<Numbering> classes,
                                                        bool with_labels) const {
  std::vector<Scaling> scalings;
  for (size_t i = 0; recipe_.has_value() && i < recipe_->columns.size(); ++i) {
    const ColumnRecipe& column = recipe_->columns[i];
    if (column.kind != ColumnKind::kScaled) continue;
    const auto [least, most] = column.ExtremesOrEstimate();
    scalings.push_back({column.mean, 1 / column.deviation, least, most});
  }
  const RowLabels labels{targets_.dtype, std::move(classes)};
  return CsrDataset(rows, features(), std::move(scalings),
                    with_labels ? std::optional(labels) : std::nullopt);
}

void CsrFeaturizer::Describe(nlohmann::ordered_json& description) const {
  description["features"] = features();
  DescribeLabels(description);
  if (recipe_.has_value()) SaveRecipe(*recipe_, description);
}

}  // namespace lockstep
