#include "runtime/job/csr_featurizer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "nlohmann/json.hpp"
#include "ops/sparse/sparse.h"
#include "runtime/ingest/libsvm/libsvm.h"
#include "runtime/ingest/libsvm/libsvm_source.h"
#include "runtime/ingest/tabular/tabular_format.h"
#include "runtime/job/column_tables.h"
#include "runtime/job/model_store.h"
#include "runtime/job/synthetic_table.h"

namespace lockstep {
namespace {

constexpr const char* kTabularKeys[] = {
    "data.label_column", "data.weight_column", "data.valid_by",  "data.lists",   "data.dates",
    "data.date_order",   "data.categorical",   "data.numeric",   "data.ignore",  "data.numbers",
    "data.columns",      "data.header",        "data.separator", "data.decimal", "data.indices"};

void RequireTwoLabels(const DataFiles& files, const RowSummary& summary) {
  if (summary.labels.size() <= 2) return;
  RequireNoMissingLabel(files, summary);
  throw BadInput(
      files.Where(summary.labels[2].first_seen), ": a third label, ",
      ShowLabel(summary.labels[2].name), ", after ", ShowLabel(summary.labels[0].name), " and ",
      ShowLabel(summary.labels[1].name),
      ". This model tells two labels apart; for more, set model.kind = \"mlp\", and to predict a "
      "number, model.task = \"regression\"");
}

// The median of a LibSVM file's first labels, which is near enough to all of them.
double TypicalLabel(LineReader& lines) {
  constexpr size_t kLabelsLookedAt = 1024;
  const LineReader::LookAhead ahead(lines);
  std::vector<double> labels;
  while (labels.size() < kLabelsLookedAt && ahead.bytes() < LineReader::kLongestLine &&
         !lines.AtEnd()) {
    std::string_view word = LibSvmLabelOf(lines.Next().value_or(""));
    if (const std::optional<double> label = TakePlainNumber(word)) labels.push_back(*label);
  }
  std::ranges::sort(labels);
  return labels.empty() ? 0 : labels[labels.size() / 2];
}

// The deviation of an even sample of the rows' labels, which are numbers.
double DeviationOfLabels(const Rows& rows) {
  constexpr int64_t kRowsLookedAt = 1 << 17;
  Bins labels;
  // An odd stride cannot fall into step with rows that alternate.
  for (int64_t row = 0; row < rows.size(); row += (rows.size() / kRowsLookedAt) | 1) {
    const double label = std::bit_cast<float>(rows[row].label);
    labels.push_back({label, label, 1});
  }
  return MomentsOf(labels, -HUGE_VAL, HUGE_VAL).deviation;
}

TargetUnits UnitsIn(Settings& saved) {
  const TargetUnits units{saved.SignedNumber("model.target_offset").value_or(0),
                          saved.Number("model.target_scale", INFINITY).value_or(1)};
  if (units.scale == 0) throw saved.Problem("model.target_scale", "must be above 0");
  return units;
}

}  // namespace

CsrFeaturizer::CsrFeaturizer(Settings& settings, bool trained, Targets targets, int64_t most_hashed,
                             bool has_column_tables)
    : Featurizer(settings, /*reads_tabular=*/true),
      targets_(targets),
      most_hashed_(most_hashed),
      has_column_tables_(has_column_tables) {
  if (trained || !has_column_tables)
    features_ = settings.Integer("model.features", 1, kLargestLibSvmIndex + 1);
  label_weights_ = {
      .stated = settings.Boolean("data.weighted_labels"),
      .were_trained_on = trained && settings.Boolean("model.weighted_labels") == true,
      .lowest_index = trained ? settings.Integer("model.lowest_index", 0).value_or(0) : 0};
  if (trained) {
    if (!features_.has_value()) throw settings.Problem("model.features", "is missing");
    Restore(settings);
    target_units_ = UnitsIn(settings);
    return;
  }
  ReadChoices(settings);
  if (synthetic_data_ != nullptr) return;
  // Weights that come with no description predict the target as it stands.
  has_units_ = settings.Has("train.init_from");
  if (std::optional<Settings> warm_start = DescriptionOfWarmStart(settings)) WarmStart(*warm_start);
}

void CsrFeaturizer::WarmStart(Settings& saved) {
  initial_features_ = saved.Integer("model.features", 1, kLargestLibSvmIndex + 1).value_or(0);
  has_units_ = saved.Name("model.task") == "regression";
  if (label_kind() == LabelKind::kValue) target_units_ = UnitsIn(saved);
  // A binary model on LibSVM needs no more of the old one: indices mean the same to both, and the
  // larger label is the positive one, whatever its name.
  if (TableEncoding::IsIn(saved) || targets_.most_classes > 2) Restore(saved);
}

void CsrFeaturizer::Resume(Settings& stored) {
  has_units_ = true;
  if (!TableEncoding::IsIn(stored)) return;
  if (!features_.has_value())
    features_ = stored.Integer("model.features", 1, kLargestLibSvmIndex + 1);
  table_.emplace(stored, features());
}

void CsrFeaturizer::ReadChoices(Settings& settings) {
  choices_ = ReadColumnChoices(settings);
  choices_.most_classes = targets_.most_classes;

  if (const std::optional<size_t> format = settings.Choice(
          "data.format", {"libsvm", "csv", "tsv", "parquet", "libffm", "synthetic"})) {
    reads_tabular_ = *format > 0 && *format < 4;
    data_.tables.format = *format == 2 ? TabularFormat::kTsv : TabularFormat::kCsv;
    data_.tables.is_parquet = *format == 3;
    if (*format == 5) UseSyntheticData(settings);
  }
  for (const char* key : kTabularKeys) {
    if (settings.Has(key) && reads_tabular_ == false)
      throw settings.Problem(key, "is for tables, and data.format is ",
                             Quoted(settings.Name("data.format").value_or("")));
    if (settings.Has(key)) reads_tabular_ = true;
  }
}

void CsrFeaturizer::UseSyntheticData(Settings& settings) {
  if (features_.has_value())
    throw settings.Problem("model.features", "is for files; synthetic data has model.table_rows");
  if (targets_.most_classes != 2)
    throw settings.Problem("data.format",
                           "is \"synthetic\", whose clicks need a model of two labels");
  auto [schema, clicks] = ReadSyntheticTable(settings, choices_.table_rows, has_column_tables_);
  features_ = schema.CountFeatures();
  labels_ = {"0", "1"};
  const TableEncoding& table = table_.emplace(std::move(schema));
  synthetic_data_ = has_column_tables_ ? WithColumnInputs(clicks, table) : clicks;
}

void CsrFeaturizer::Restore(Settings& saved) {
  is_restored_ = true;
  if (TableEncoding::IsIn(saved)) table_.emplace(saved, features_.value_or(initial_features_));
  if ((schema() != nullptr && schema()->has_column_tables) != has_column_tables_ ||
      saved.Has("model.item_columns"))
    throw saved.Problem("model.kind",
                        "reads its columns in another way than this kind of model does");
  if (label_kind() != LabelKind::kClass) return;
  labels_ = saved.Words("model.labels").value_or(labels_);
  if (labels_.size() < 2 || std::ssize(labels_) > targets_.most_classes || !AreInOrder(labels_)) {
    throw saved.Problem("model.labels", "must list ", targets_.most_classes > 2 ? "at least " : "",
                        "two labels, the smaller first");
  }
}

bool CsrFeaturizer::IsTabular(const DataFiles& files) const {
  if (reads_tabular_.has_value()) return *reads_tabular_;
  if (StartsWithParquet(files)) return true;
  // Empty files are passed over, such as the _SUCCESS that Spark leaves among its shards.
  size_t file = 0;
  while (file + 1 < files.paths().size() && files.Open<LineReader>(file)->AtEnd()) ++file;
  const std::filesystem::path& first = files.paths()[file];
  if (FormatByExtension(first) == TabularFormat::kJsonLines)
    throw BadInput(first.string(), ": this model reads LibSVM, CSV and TSV, and not JSON Lines");
  if (FormatByExtension(first).has_value()) return true;
  return !HasLibSvmExtension(first) && !MayBeLibSvm(*files.Open<LineReader>(file));
}

void CsrFeaturizer::Study(const Survey& survey) {
  if (reads_tabular_ != false) survey.files.CopyPipes(survey.cache.folder);
  if (table_.has_value() || (!is_restored_ && IsTabular(survey.files))) return StudyTable(survey);
  if (has_column_tables_) {
    throw BadInput(survey.files.Names(), ": this model needs the named columns of CSV, TSV or ",
                   "Parquet; for LibSVM, use fm or mlp");
  }
  if (fits_units()) target_units_.offset = TypicalLabel(*survey.files.Open<LineReader>(0));
}

void CsrFeaturizer::StudyTable(const Survey& survey) {
  if (!table_.has_value()) {
    table_.emplace(survey, data_, choices_,
                   SchemaOptions{choices_.numbers, most_hashed_, features_, /*softens=*/true,
                                 has_column_tables_});
    if (fits_units()) target_units_.offset = table_->label_moments().mean;
    if (!features_.has_value()) features_ = schema()->CountFeatures();
    return;
  }
  if (!is_restored_) return table_->RequireMadeBy(survey.files, data_, choices_);
  // A table that is smaller than its schema hashes ids by its size, so it cannot grow.
  const bool may_grow = schema() != nullptr && schema()->CountFeatures() <= initial_features_;
  const bool has_new_label = label_kind() == LabelKind::kClass ? labels_.empty() : !has_units_;
  table_->Extend(survey, data_, choices_, has_new_label, most_hashed_);
  if (!features_.has_value())
    features_ = std::max(initial_features_, may_grow ? schema()->CountFeatures() : 0);
}

RowFormat CsrFeaturizer::TrainingFormat(const DataFiles& files) {
  RowFormat format = FormatWith(label_kind(), /*is_training=*/true);
  format.check = [&files, is_binary = targets_.most_classes == 2](const RowSummary& summary) {
    (is_binary ? RequireTwoLabels : RequireFewLabels)(files, summary);
  };
  return format;
}

DataSplit CsrFeaturizer::Fit(const DataFiles& files, const std::shared_ptr<const Rows>& rows,
                             double valid_fraction, RandomKey key) {
  const RowSummary& summary = rows->summary();
  if (!features_.has_value())
    features_ = std::max<int64_t>({summary.id_limit, initial_features_, 1});
  if (fits_units()) {
    const double known = table_.has_value() ? table_->label_moments().deviation : 0;
    const double deviation = known > 0 ? known : DeviationOfLabels(*rows);
    target_units_.scale = deviation > 0 ? deviation : 1;
  }
  label_weights_.were_trained_on = !table_.has_value() && summary.weighted_rows > 0;
  if (label_weights_.were_trained_on) label_weights_.lowest_index = LowestIndexOf(*rows);
  std::optional<Numbering> classes;
  if (label_kind() == LabelKind::kClass) {
    // Rows from a shared cache may have been parsed for another model, without this check.
    if (targets_.most_classes == 2) RequireTwoLabels(files, summary);
    classes = FitLabels(files, summary, label_kind(), labels_);
  }
  const std::shared_ptr<const Dataset> all = DatasetOf(rows, classes, /*with_labels=*/true);
  return table_.has_value() && table_->marks_held_out() ? SplitAsMarked(*rows, all)
                                                        : HoldOut(all, valid_fraction, key);
}

std::string CsrFeaturizer::Guesses() const {
  return schema() != nullptr ? schema()->Guesses() : "";
}

RowFormat CsrFeaturizer::Format(bool with_labels) const {
  return FormatWith(with_labels ? label_kind() : LabelKind::kIgnored, /*is_training=*/false);
}

RowFormat CsrFeaturizer::FormatWith(LabelKind kind, bool is_training) const {
  // A binary model has no output layer that new labels could replace.
  LabelRule labels = RuleForLabels(kind, is_training && targets_.most_classes > 2);
  labels.offset = target_units_.offset;
  if (table_.has_value()) return table_->Format(data_, features(), labels, is_training);
  return LibSvmFormat({.features = features_,
                       .skips_larger_indices = !is_training,
                       .labels = labels,
                       .weights = label_weights_});
}

std::shared_ptr<const Dataset> CsrFeaturizer::Samples(const std::shared_ptr<const Rows>& rows,
                                                      bool with_labels) const {
  std::optional<Numbering> classes;
  if (label_kind() == LabelKind::kClass) classes = {std::ssize(labels_)};
  return DatasetOf(rows, classes, with_labels);
}

Tensor CsrFeaturizer::AsInputs(const Tensor& samples) const {
  if (table_.has_value()) return Featurizer::AsInputs(samples);
  if (samples.dtype() != DType::kFloat32 || samples.rank() != 2 || samples.size(1) != features())
    throw BadInput("Predict: ", samples.Describe(), " is not float32 [rows, ", features(), "]");
  return ToCsr(samples);
}

std::shared_ptr<const Dataset> CsrFeaturizer::DatasetOf(const std::shared_ptr<const Rows>& rows,
                                                        std::optional<Numbering> classes,
                                                        bool with_labels) const {
  const RowLabels labels{targets_.dtype, std::move(classes), target_units_.scale};
  const auto data =
      CsrDataset(rows, features(), table_.has_value() ? table_->Scalings() : std::vector<Scaling>(),
                 with_labels ? std::optional(labels) : std::nullopt);
  return has_column_tables_ && table_.has_value() ? WithColumnInputs(data, *table_) : data;
}

void CsrFeaturizer::Describe(nlohmann::ordered_json& description) const {
  description["features"] = features();
  DescribeLabels(description);
  if (label_kind() == LabelKind::kValue)
    description.update(
        {{"target_offset", target_units_.offset}, {"target_scale", target_units_.scale}});
  if (label_weights_.were_trained_on)
    description.update({{"weighted_labels", true}, {"lowest_index", label_weights_.lowest_index}});
  if (table_.has_value()) table_->Describe(description);
}

}  // namespace lockstep
