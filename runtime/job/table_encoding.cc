#include "runtime/job/table_encoding.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "runtime/ingest/utf8.h"
#include "runtime/job/pair_columns.h"
#include "runtime/job/saved_schema.h"

namespace lockstep {
namespace {

SummaryRequest RequestFor(const TabularSample& sample, const DataOptions& options,
                          const ColumnChoices& choices) {
  SummaryRequest request{sample.names, ChooseKinds(sample, choices), options.day_order};
  if (choices.label.has_value()) {
    const size_t label = FindLabel(sample, choices);
    if (request.kinds[label] == ColumnKind::kWeight)
      throw BadInput(sample.where, ": data.weight_column names the label");
    request.kinds[label].reset();
    if (options.skips_bad_rows) request.needed = label;
  }
  if (choices.valid_by.has_value())
    request.hold_out = {.column = FindChosenColumn(sample, *choices.valid_by, "data.valid_by")};
  return request;
}

TableSummary SummarizeAs(const Survey& survey, const DataOptions& options,
                         const TrainingLayout& layout, const SummaryRequest& request) {
  RowFormat format = TabularRowFormat(options.tables, layout);
  format.skips_bad_rows = options.skips_bad_rows;
  return Summarize(survey.communicator, survey.files, format, request, survey.cache);
}

// Calls `action`, and puts the files' names before its error.
template <typename Action>
auto InFiles(const DataFiles& files, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw BadInput(files.Names(), ": ", error.what());
  }
}

// The rows that the job sets for each of the sample's columns of indices, or 0.
std::vector<int64_t> ChosenIndexRows(const TabularSample& sample, const ColumnChoices& choices,
                                     const ChosenKinds& kinds) {
  std::vector<size_t> columns = FindChosenColumns(sample, choices.indices, "data.indices");
  std::erase_if(columns, [&](size_t i) { return kinds[i] != ColumnKind::kIndices; });
  const std::vector<int64_t>& sizes = choices.table_rows;
  if (sizes.size() > 1 && sizes.size() != columns.size()) {
    throw BadInput(sample.where, ": model.table_rows has ", sizes.size(),
                   " numbers, and data.indices gives ", columns.size(),
                   " columns; give one number for all, or one for each");
  }
  std::vector<int64_t> rows(kinds.size());
  for (size_t i = 0; !sizes.empty() && i < columns.size(); ++i)
    rows[columns[i]] = sizes[std::min(i, sizes.size() - 1)];
  return rows;
}

void GrowIndexTables(const Survey& survey, const DataOptions& options, const ColumnChoices& choices,
                     const TableSummary& summary, Schema& schema) {
  std::map<std::string, int64_t> chosen;
  if (!choices.table_rows.empty()) {
    const TabularSample sample = SampleTabularFiles(survey.files, options.tables, choices.label);
    const std::vector<int64_t> rows =
        ChosenIndexRows(sample, choices, ChooseKinds(sample, choices));
    for (size_t i = 0; i < rows.size(); ++i) chosen[FoldCase(sample.names[i])] = rows[i];
  }
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    ColumnSchema& column = schema.columns[i];
    if (column.kind != ColumnKind::kIndices) continue;
    const int64_t rows = chosen[FoldCase(column.name)];
    column.index_rows = std::max(column.index_rows,
                                 rows > 0 ? rows : IndexRowsFor(column.name, summary.columns[i]));
  }
}

// Gives the column `name` a `kind` that is no feature, which the column that had it loses.
template <typename Columns, typename Kind>
void Reassign(Columns& columns, const std::string& name, Kind kind, const char* key) {
  Names names;
  for (auto& column : columns) {
    names.push_back(column.name);
    if (column.kind == kind) column.kind = Kind::kIgnored;
  }
  const std::optional<size_t> known = ColumnFinder(names).Find(name);
  auto& column = known.has_value() ? columns[*known] : columns.emplace_back(name);
  if (column.kind != Kind::kIgnored) {
    throw BadInput(key, " names ", Quoted(name),
                   ", which the model of train.init_from reads as a feature or as its label");
  }
  column.kind = kind;
}

template <typename Columns>
Names NamesOfColumns(const Columns& columns) {
  Names names;
  for (const auto& column : columns) names.push_back(column.name);
  return names;
}

}  // namespace

ColumnChoices ReadColumnChoices(Settings& settings) {
  const auto list = [&](const char* key) { return settings.Words(key).value_or(Names()); };
  std::vector<int64_t> table_rows;
  if (const std::string key = "model.table_rows";
      settings.Has(key) && settings.entries().at(key).is_list) {
    table_rows = settings.Integers(key, 1, INT32_MAX).value_or(table_rows);
  } else if (const std::optional<int64_t> rows = settings.Integer(key, 1, INT32_MAX)) {
    table_rows = {*rows};
  }
  return {.label = settings.Word("data.label_column"),
          .weight = settings.Word("data.weight_column"),
          .valid_by = settings.Word("data.valid_by"),
          .categorical = list("data.categorical"),
          .numeric = list("data.numeric"),
          .lists = list("data.lists"),
          .dates = list("data.dates"),
          .indices = list("data.indices"),
          .ignored = list("data.ignore"),
          .table_rows = table_rows,
          .numbers = static_cast<NumberViews>(
              settings.Choice("data.numbers", {"auto", "bucketed", "scaled", "raw"}).value_or(0))};
}

TrainingLayout LayoutOf(const TabularSample& sample) {
  TrainingLayout layout{sample.names, sample.has_header};
  for (const ColumnSample& column : sample.columns) {
    if (layout.decimal == DecimalMark::kUnknown && column.IsNumeric())
      layout.decimal = column.mark();
  }
  return layout;
}

TableSummary SummarizeTable(const Survey& survey, const DataOptions& options,
                            const TabularSample& sample, const ColumnChoices& choices) {
  return SummarizeAs(survey, options, LayoutOf(sample), RequestFor(sample, options, choices));
}

TableEncoding::TableEncoding(const Survey& survey, DataOptions& options,
                             const ColumnChoices& choices, const SchemaOptions& sizes) {
  const bool has_pairs = !choices.item_columns.empty();
  const TabularSample sample = SampleTabularFiles(
      survey.files, options.tables, has_pairs ? choices.item_columns.front() : choices.label);
  options.tables.KeepSpaceOf(sample);
  layout_ = LayoutOf(sample);
  ColumnChoices settled = choices;
  const size_t label = has_pairs ? 0 : FindLabel(sample, choices);
  if (!has_pairs) settled.label = sample.names[label];
  SummaryRequest request = RequestFor(sample, options, settled);
  PairColumns pairs;
  if (has_pairs) {
    pairs = AssignTowers(sample, choices, request.kinds);
    for (const size_t i : pairs.user) user_columns_.push_back(sample.names[i]);
    for (const size_t i : pairs.item) item_columns_.push_back(sample.names[i]);
    request.id_columns = {pairs.user.front(), pairs.item.front()};
    if (options.skips_bad_rows) request.needed = pairs.item.front();
  }
  ChosenKinds kinds = request.kinds;
  const std::vector<int64_t> index_rows = ChosenIndexRows(sample, choices, kinds);
  for (size_t i = 0; i < kinds.size(); ++i) {
    if (index_rows[i] > 0) request.kinds[i] = ColumnKind::kIgnored;
  }

  const TableSummary summary = SummarizeTrainingRows(survey, options, request);
  if (!has_pairs) {
    label_moments_ = MomentsOf(summary.columns[label].numbers.Sorted(), -HUGE_VAL, HUGE_VAL);
    kinds[label] = ColumnKind::kLabel;
  }
  InFiles(survey.files, [&] {
    Schema schema = FitSchema(sample.names, kinds, summary, sizes);
    for (size_t i = 0; i < kinds.size(); ++i) {
      if (kinds[i] != ColumnKind::kIndices) continue;
      schema.columns[i].index_rows =
          index_rows[i] > 0 ? index_rows[i] : IndexRowsFor(sample.names[i], summary.columns[i]);
    }
    for (const size_t i : pairs.item) schema.columns[i].side = Side::kItem;
    if (options.day_order != DayOrder::kUnknown) schema.day_order = options.day_order;
    Adopt(std::move(schema));
  });
}

TableEncoding::TableEncoding(Schema schema) : layout_{NamesOfColumns(schema.columns)} {
  Adopt(std::move(schema));
}

bool TableEncoding::IsIn(const Settings& saved) {
  return saved.Has("model.schema") || saved.Has("model.recipe");
}

TableEncoding::TableEncoding(Settings& saved, int64_t features)
    : layout_{.has_header = saved.Boolean("model.recipe_has_header").value_or(true)} {
  if (const std::optional<size_t> mark = saved.Choice("model.recipe_decimal", {".", ","}))
    layout_.decimal = *mark == 0 ? DecimalMark::kPoint : DecimalMark::kComma;
  if (saved.Has("model.schema")) {
    schema_ = std::make_shared<Schema>(LoadSchema(saved));
    index_ = IndexSchema(schema_);
    layout_.names = NamesOfColumns(schema_->columns);
    user_columns_ = saved.Texts("model.user_columns").value_or(Names());
    item_columns_ = saved.Texts("model.item_columns").value_or(Names());
  } else {
    recipe_ = LoadRecipe(saved, features);
    layout_.names = NamesOfColumns(recipe_.columns);
  }
}

void TableEncoding::Adopt(Schema schema) {
  if (schema.CountFeatures() > INT32_MAX) {
    throw BadInput("the columns need ", schema.CountFeatures(),
                   " table rows in all, and the limit is 2^31 - 1; lower model.table_rows");
  }
  schema_ = std::make_shared<Schema>(std::move(schema));
  index_ = IndexSchema(schema_);
  nlohmann::ordered_json saved;
  SaveSchema(*schema_, saved);
  checksum_ = Checksum().Add(saved.dump()).value();
}

TableSummary TableEncoding::SummarizeTrainingRows(const Survey& survey, const DataOptions& options,
                                                  SummaryRequest request) {
  TableSummary summary = SummarizeAs(survey, options, layout_, request);
  if (!request.hold_out.has_value() || summary.rows == 0) return summary;
  const size_t column = request.hold_out->column;
  request.hold_out = hold_out_ = InFiles(survey.files, [&] {
    return FitHoldOutRule(request.names[column], column, summary, survey.valid_fraction);
  });
  Survey second = survey;
  if (!second.cache.name.empty()) second.cache.name += "-kept";
  TableSummary kept = SummarizeAs(second, options, layout_, request);
  // The tables must hold the indices of the held-out rows too.
  for (size_t i = 0; i < request.kinds.size(); ++i) {
    if (request.kinds[i] == ColumnKind::kIndices) kept.columns[i] = summary.columns[i];
  }
  return kept;
}

void TableEncoding::Extend(const Survey& survey, const DataOptions& options,
                           const ColumnChoices& choices, bool has_new_label, int64_t most_hashed) {
  const auto name_in_files = [&](const std::string& choice, const char* key) {
    const TabularSample sample = SampleTabularFiles(survey.files, options.tables, choices.label);
    return sample.names[FindChosenColumn(sample, choice, key)];
  };
  const auto reassign = [&](auto& columns, const std::string& choice, auto kind, const char* key) {
    const std::string name = name_in_files(choice, key);
    InFiles(survey.files, [&] { Reassign(columns, name, kind, key); });
    layout_.names = NamesOfColumns(columns);
  };
  const std::optional<std::string> label = has_new_label ? choices.label : std::nullopt;
  if (schema_ == nullptr) {
    if (choices.weight.has_value() || choices.valid_by.has_value()) {
      throw BadInput(
          "data.weight_column and data.valid_by cannot be used with train.init_from a "
          "model of format version 1");
    }
    if (label.has_value())
      reassign(recipe_.columns, *label, HashedRecipe::Kind::kLabel, "data.label_column");
    return;
  }

  Schema schema = *schema_;
  for (ColumnSchema& column : schema.columns) {
    if (column.kind == ColumnKind::kWeight) column.kind = ColumnKind::kIgnored;
  }
  if (label.has_value()) reassign(schema.columns, *label, ColumnKind::kLabel, "data.label_column");
  if (choices.weight.has_value())
    reassign(schema.columns, *choices.weight, ColumnKind::kWeight, "data.weight_column");
  std::optional<HoldOutRule> hold_out;
  if (choices.valid_by.has_value()) {
    const std::string name = name_in_files(*choices.valid_by, "data.valid_by");
    hold_out = {.column = ColumnFinder(layout_.names).Find(name).value_or(schema.columns.size())};
    if (hold_out->column == schema.columns.size())
      layout_.names.push_back(schema.columns.emplace_back(name).name);
  }
  SummaryRequest request{layout_.names, KindsToSummarize(schema), options.day_order,
                         schema.day_order, hold_out};
  for (const Names* tower : {&user_columns_, &item_columns_}) {
    if (!tower->empty())
      request.id_columns.push_back(ColumnFinder(layout_.names).Find(tower->front()).value_or(0));
  }
  const TableSummary summary = SummarizeTrainingRows(survey, options, request);
  AddNewCategories(summary, most_hashed, schema);
  // Without a table of its own, a column that grew would move the rows of those after it.
  if (schema.has_column_tables) GrowIndexTables(survey, options, choices, summary, schema);
  Adopt(std::move(schema));
}

void TableEncoding::RequireMadeBy(const DataFiles& files, const DataOptions& options,
                                  const ColumnChoices& choices) const {
  using Kind = HashedRecipe::Kind;
  const TabularSample sample = SampleTabularFiles(files, options.tables, choices.label);
  ChosenKinds chosen = ChooseKinds(sample, choices);
  chosen[FindLabel(sample, choices)] = ColumnKind::kLabel;
  for (size_t i = 0; i < std::min(chosen.size(), recipe_.columns.size()); ++i) {
    constexpr ColumnKind kByOldKind[] = {ColumnKind::kCategorical, ColumnKind::kNumeric,
                                         ColumnKind::kNumeric, ColumnKind::kLabel,
                                         ColumnKind::kIgnored};
    const Kind old = recipe_.columns[i].kind;
    if (!chosen[i].has_value() || chosen[i] == kByOldKind[static_cast<int>(old)]) continue;
    throw BadInput("cannot resume: the run reads the column ", Quoted(sample.names[i]), " as ",
                   HashedRecipe::kKindNames[static_cast<int>(old)],
                   ", and the job does not. Undo the change, or pass --fresh to start over");
  }
}

RowFormat TableEncoding::Format(const DataOptions& options, int64_t features,
                                const LabelRule& labels, bool is_training,
                                bool with_item_side) const {
  RowFormat format = TabularRowFormat(options.tables, layout_);
  absl::StrAppend(&format.recipe, "\n", features, " ", labels.Recipe(), "\n");
  if (schema_ == nullptr) {
    nlohmann::ordered_json saved;
    SaveRecipe(recipe_, saved);
    format.recipe += saved.dump();
    format.encoder = FeatureEncoder::ForColumns(recipe_.Encoder(features), labels);
    return format;
  }
  const EncodingOptions encoding{.features = features,
                                 .with_weights = labels.kind != LabelKind::kIgnored,
                                 .is_training = is_training,
                                 .day_order = options.day_order,
                                 .hold_out = is_training ? hold_out_ : std::nullopt,
                                 .item_column = item_columns_.empty() ? "" : item_columns_.front(),
                                 .with_item_side = with_item_side};
  absl::StrAppendFormat(&format.recipe, "%08x %d %d", checksum_, is_training,
                        static_cast<int>(options.day_order));
  if (const std::optional<HoldOutRule>& rule = encoding.hold_out)
    absl::StrAppendFormat(&format.recipe, " %d %a", rule->column, rule->threshold);
  format.encoder = FeatureEncoder::ForColumns(MakeSchemaEncoder(index_, encoding), labels);
  format.notes_on = [schema = schema_](const DataFiles& files, const RowSummary& summary) {
    return DescribeMisfits(*schema, files, summary);
  };
  return format;
}

std::vector<Scaling> TableEncoding::Scalings() const { return recipe_.Scalings(); }

void TableEncoding::Describe(nlohmann::ordered_json& description) const {
  if (!item_columns_.empty())
    description.update({{"user_columns", user_columns_}, {"item_columns", item_columns_}});
  description["recipe_has_header"] = layout_.has_header;
  if (layout_.decimal != DecimalMark::kUnknown)
    description["recipe_decimal"] = layout_.decimal == DecimalMark::kPoint ? "." : ",";
  schema_ != nullptr ? SaveSchema(*schema_, description) : SaveRecipe(recipe_, description);
}

}  // namespace lockstep
