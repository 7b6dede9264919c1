#include "runtime/job/table_reader.h"

#include <algorithm>
#include <bit>
#include <iostream>

#include "ops/shape/shape_ops.h"
#include "runtime/job/job_file.h"
#include "runtime/job/table_encoding.h"
#include "runtime/world/host.h"

namespace lockstep {

struct internal::FittedTable {
  DataOptions options;
  TrainingLayout layout;
  std::shared_ptr<const Schema> schema;
  std::shared_ptr<const IndexedSchema> index;
  LabelRule labels;
  std::vector<TableFeature> features;
  // The encoder's ids for each of the features.
  std::vector<Range> ids;

  // Gives `visit` the encoded rows of the files, a chunk at a time.
  RowSummary Stream(const DataFiles& files, const LabelRule& rule,
                    const std::function<void(const RowBuilder&)>& visit) const {
    RowFormat format = TabularRowFormat(options.tables, layout);
    format.skips_bad_rows = options.skips_bad_rows;
    const EncodingOptions encoding{
        .features = schema->CountFeatures(), .with_weights = true, .day_order = options.day_order};
    format.encoder = FeatureEncoder::ForColumns(MakeSchemaEncoder(index, encoding), rule);
    format.check = [&](const RowSummary& summary) { RequireFewLabels(files, summary); };
    return StreamRows(files, format, visit);
  }

  void AddFeatures(const ColumnSchema& column, const ColumnIds& of_column) {
    using Kind = TableFeature::Kind;
    const auto add = [&](std::string_view suffix, Kind kind, int64_t first, int64_t count) {
      features.push_back(
          {absl::StrCat(column.name, suffix), kind, kind == Kind::kNumber ? 0 : 1 + count});
      ids.push_back({first, first + count});
    };
    const bool is_scaled = column.quantity.has_value() && column.quantity->deviation > 0;
    if (is_scaled || column.has_quantities())
      add(column.has_quantities() ? "" : ".number", Kind::kNumber, of_column.valued,
          is_scaled ? 1 : 0);
    int64_t next = of_column.missing + 1;
    for (const CalendarPart part : column.calendar) {
      const int size = kCalendarPartSizes[static_cast<int>(part)];
      add(absl::StrCat(".", kCalendarPartNames[static_cast<int>(part)]), Kind::kId, next, size);
      next += size;
    }
    if (column.has_quantities() && column.categories.size() == 0) return;
    add(column.has_quantities() ? ".id" : "",
        column.kind == ColumnKind::kList ? Kind::kIds : Kind::kId, next, column.categories.size());
  }
};

namespace {

// The values of one feature, as rows are added.
class FeatureValues {
 public:
  FeatureValues(const TableFeature& feature, Range ids) : feature_(feature), range_(ids) {}

  void Add(const Row& row) {
    const size_t before = ids_.size();
    float number = 0;
    for (size_t at = std::ranges::lower_bound(row.ids, range_.begin) - row.ids.begin();
         at < row.ids.size() && row.ids[at] < range_.end; ++at) {
      number = at < row.values.size() ? std::bit_cast<float>(row.values[at]) : 1;
      // An item that a list repeats has its count as its value.
      if (feature_.kind != TableFeature::Kind::kNumber)
        ids_.insert(ids_.end(), static_cast<size_t>(number), 1 + row.ids[at] - range_.begin);
    }
    switch (feature_.kind) {
      case TableFeature::Kind::kNumber:
        return numbers_.push_back(number);
      case TableFeature::Kind::kId:
        return ids_.resize(before + 1);
      case TableFeature::Kind::kIds:
        return lengths_.push_back(static_cast<int64_t>(ids_.size() - before));
    }
  }

  Feature Finish() && {
    if (feature_.kind == TableFeature::Kind::kNumber)
      return {feature_.name, Reshape(Tensor::FromVector(std::move(numbers_)), {-1, 1})};
    return {feature_.name, Tensor::FromVector(std::move(ids_)),
            feature_.kind == TableFeature::Kind::kIds ? Tensor::FromVector(std::move(lengths_))
                                                      : Tensor()};
  }

 private:
  const TableFeature& feature_;
  const Range range_;
  std::vector<float> numbers_;
  std::vector<int64_t> ids_;
  std::vector<int64_t> lengths_;
};

DataFiles TableFiles(const Files& paths, const DataOptions& options) {
  if (paths.empty()) throw BadInput("TableReader: no file was named");
  RequireRereadable(paths);
  return DataFiles(paths, options.encoding);
}

}  // namespace

TableReader::TableReader(const Files& paths, const TableOptions& options) {
  Settings settings("TableReader");
  for (const std::string& assignment : options.assignments) Assign(settings, assignment);
  const auto table =
      std::make_shared<internal::FittedTable>(ReadDataOptions(settings, /*reads_tabular=*/true));
  settings.RejectUnknownKeys();
  const auto unless_empty = [](const std::string& name) {
    return name.empty() ? std::nullopt : std::optional(name);
  };
  const ColumnChoices choices{.label = unless_empty(options.label_column),
                              .weight = unless_empty(options.weight_column),
                              .categorical = options.categorical,
                              .numeric = options.numeric,
                              .lists = options.lists,
                              .dates = options.dates,
                              .ignored = options.ignore};
  DataFiles files = TableFiles(paths, table->options);
  const TabularSample sample = SampleTabularFiles(files, table->options.tables, choices.label);
  table->options.tables.KeepSpaceOf(sample);
  table->layout = LayoutOf(sample);

  Communicator alone;
  ChosenKinds kinds = ChooseKinds(sample, choices);
  if (choices.label.has_value()) kinds[FindLabel(sample, choices)] = ColumnKind::kLabel;
  Schema schema = FitSchema(sample.names, kinds,
                            SummarizeTable({alone, files}, table->options, sample, choices),
                            {.softens = false});
  // An encoder always asks for a label, though not always as a required column.
  if (!choices.label.has_value()) schema.columns.push_back({"no label", ColumnKind::kLabel});
  table->schema = std::make_shared<Schema>(std::move(schema));
  table->index = IndexSchema(table->schema);
  for (const ColumnIds& ids : IdsOfColumns(*table->index)) table->AddFeatures(*ids.column, ids);

  if (choices.label.has_value())
    table->labels.kind = options.regression ? LabelKind::kValue : LabelKind::kClass;
  if (table->labels.kind == LabelKind::kClass) {
    const RowSummary summary =
        table->Stream(files, table->labels, [](const RowBuilder& /*rows*/) {});
    FitLabels(files, summary, LabelKind::kClass, table->labels.known);
  }
  table_ = table;
}

FeatureDataset TableReader::Read(const Files& paths, bool with_labels) const {
  std::vector<FeatureValues> values;
  values.reserve(features().size());
  for (size_t i = 0; i < features().size(); ++i) values.emplace_back(features()[i], table_->ids[i]);
  std::vector<int32_t> labels;
  std::vector<float> weights;
  const DataFiles files = TableFiles(paths, table_->options);
  const LabelRule rule = with_labels ? table_->labels : LabelRule();
  const RowSummary summary = table_->Stream(files, rule, [&](const RowBuilder& builder) {
    const Rows chunk = builder.chunk();
    for (int64_t i = 0; i < chunk.size(); ++i) {
      for (FeatureValues& feature : values) feature.Add(chunk[i]);
      labels.push_back(chunk[i].label);
      weights.push_back(chunk[i].weight);
    }
  });
  // Every rank reads the same files, and one line is enough for the job.
  if (DetectLaunch().rank == 0) {
    for (const std::string& line : DescribeMisfits(*table_->schema, files, summary))
      std::cerr << line + "\n";
  }

  Features named;
  for (FeatureValues& feature : values) named.Set(std::move(feature).Finish());
  std::vector<float> targets(rule.kind == LabelKind::kValue ? labels.size() : 0);
  for (size_t i = 0; i < targets.size(); ++i) targets[i] = std::bit_cast<float>(labels[i]);
  return FeatureDataset(
      std::move(named),
      rule.kind == LabelKind::kValue   ? Tensor::FromVector(std::move(targets))
      : rule.kind == LabelKind::kClass ? Tensor::FromVector(std::move(labels))
                                       : Tensor(),
      summary.weighted_rows > 0 ? Tensor::FromVector(std::move(weights)) : Tensor());
}

const std::vector<TableFeature>& TableReader::features() const { return table_->features; }

const TableFeature& TableReader::feature(std::string_view name) const {
  Names names;
  for (const TableFeature& one : features()) {
    if (one.name == name) return one;
    names.push_back(one.name);
  }
  throw BadInput("TableReader: no feature is named ", Quoted(name), "; there are ", ListOf(names));
}

const Names& TableReader::classes() const { return table_->labels.known; }

}  // namespace lockstep
