#include "runtime/job/pair_featurizer.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "nlohmann/json.hpp"
#include "runtime/job/column_tables.h"
#include "runtime/job/id_finder.h"
#include "runtime/job/model_store.h"

namespace lockstep {
namespace {

constexpr int64_t kMostHashedOfPairs = 1 << 22;

LabelRule RuleForItems(const Names& known) {
  const auto name_of = [known, finder = IdFinder(known)](std::string_view cell) {
    const std::optional<int32_t> position = finder.Find(cell);
    return position.has_value() ? known[*position] : NameOfId(cell);
  };
  // Each reader copies the rule, so the copies share the finder.
  return {.kind = LabelKind::kItem,
          .known = known,
          .name_of_item = [shared = std::make_shared<decltype(name_of)>(name_of)](
                              std::string_view cell) { return (*shared)(cell); }};
}

// Encodes nothing, so that a file needs only the columns that are kept.
class NoFeatures final : public ColumnEncoder {
 public:
  NoFeatures(const std::string& user, const std::string& item) {
    columns_ = {{user, "--exclude"}, {item, "--exclude"}, {item, "--exclude"}};
  }
  void AddFeatures(const Cells& /*cells*/, const CellStyle& /*style*/,
                   RowBuilder& /*rows*/) const override {}
};

}  // namespace

PairFeaturizer::PairFeaturizer(Settings& settings, bool trained)
    : Featurizer(settings, /*reads_tabular=*/true) {
  if (trained) {
    Restore(settings);
    return;
  }
  choices_ = ReadColumnChoices(settings);
  if (choices_.label.has_value()) {
    throw settings.Problem("data.label_column",
                           "is set, and two_tower has no label: every row is a pair that the user "
                           "chose. Remove other rows, and list the column in data.ignore");
  }
  if (const std::optional<size_t> format =
          settings.Choice("data.format", {"csv", "tsv", "parquet"})) {
    data_.tables.format = *format == 1 ? TabularFormat::kTsv : TabularFormat::kCsv;
    data_.tables.is_parquet = *format == 2;
  }
  choices_.user_columns = settings.Words("model.user_columns").value_or(Names());
  choices_.item_columns = settings.Words("model.item_columns").value_or(Names());
  if (std::optional<Settings> warm_start = DescriptionOfWarmStart(settings)) {
    Restore(*warm_start);
  } else if (choices_.user_columns.empty() || choices_.item_columns.empty()) {
    const std::string side = choices_.user_columns.empty() ? "user" : "item";
    throw settings.Problem("model." + side + "_columns",
                           "is missing; list the columns that describe the ", side,
                           ", with its id first, as [\"", side, "_id\"]");
  }
}

void PairFeaturizer::Restore(Settings& saved) {
  if (!saved.Has("model.schema") || !saved.Has("model.item_columns"))
    throw saved.Problem("model.kind", "is not a two_tower with its columns");
  const TableEncoding& table = table_.emplace(saved, /*features=*/0);
  items_ = saved.Texts("model.items").value_or(Names());
  const auto starts_with_feature = [&](const Names& tower) {
    return !tower.empty() &&
           std::ranges::any_of(schema()->columns, [&](const ColumnSchema& column) {
             return column.name == tower.front() && column.is_feature();
           });
  };
  if (items_.empty() || !starts_with_feature(table.user_columns()) ||
      !starts_with_feature(table.item_columns()) || !schema()->has_column_tables)
    throw saved.Problem("model.items", "or the towers' columns are damaged");
}

void PairFeaturizer::Study(const Survey& survey) {
  communicator_ = &survey.communicator;
  survey.files.CopyPipes(survey.cache.folder);
  if (table_.has_value())
    return table_->Extend(survey, data_, choices_, /*has_new_label=*/false, kMostHashedOfPairs);
  table_.emplace(survey, data_, choices_,
                 SchemaOptions{.numbers = choices_.numbers,
                               .most_hashed = kMostHashedOfPairs,
                               .has_column_tables = true});
}

const TableEncoding& PairFeaturizer::encoding() const {
  if (!table_.has_value()) throw BadInput("two_tower needs a table of pairs: CSV, TSV or Parquet");
  return *table_;
}

RowFormat PairFeaturizer::FormatWith(const LabelRule& labels, bool is_training,
                                     bool with_item_side) const {
  return encoding().Format(data_, schema()->CountFeatures(), labels, is_training, with_item_side);
}

RowFormat PairFeaturizer::TrainingFormat(const DataFiles& files) {
  RowFormat format = FormatWith(RuleForItems({}), /*is_training=*/true, /*with_item_side=*/true);
  format.check = [&files](const RowSummary& summary) {
    if (std::ssize(summary.labels) <= kMostListedIds) return;
    throw BadInput(files.Where(summary.labels[kMostListedIds].first_seen),
                   ": there are more different items than the limit of ", kMostListedIds,
                   "; is the first of model.item_columns the item's id?");
  };
  return format;
}

RowFormat PairFeaturizer::Format(bool with_labels) const {
  return FormatWith(with_labels ? RuleForItems(items_) : LabelRule(), /*is_training=*/false,
                    /*with_item_side=*/!with_labels);
}

RowFormat PairFeaturizer::FormatOfUsers() const {
  return FormatWith({}, /*is_training=*/false, /*with_item_side=*/false);
}

RowFormat PairFeaturizer::FormatOfNames() const {
  RowFormat format = FormatOfUsers();
  format.may_be_empty = true;
  format.kept_columns = {encoding().user_columns().front(), encoding().item_columns().front()};
  format.encoder = FeatureEncoder::ForColumns(
      std::make_shared<NoFeatures>(format.kept_columns[0], format.kept_columns[1]), {});
  return format;
}

Names PairFeaturizer::ListUsers() const {
  const std::vector<ColumnSchema>& columns = schema()->columns;
  const auto first =
      std::ranges::find(columns, encoding().user_columns().front(), &ColumnSchema::name);
  Names users = first->categories.values;
  for (const auto& [column, categories] : schema()->additions) {
    if (&columns[column] == &*first)
      users.insert(users.end(), categories.values.begin(), categories.values.end());
  }
  return users;
}

DataSplit PairFeaturizer::Fit(const DataFiles& files, const std::shared_ptr<const Rows>& rows,
                              double valid_fraction, RandomKey key) {
  const Numbering numbering = AddItems(rows->summary());
  if (items_.size() < 2) {
    throw BadInput(files.Names(), ": every row has the item ", Quoted(items_.at(0)),
                   ", and ranking needs two");
  }
  const std::shared_ptr<const Dataset> all = DatasetOf(rows, numbering);
  DataSplit split =
      encoding().marks_held_out() ? SplitAsMarked(*rows, all) : HoldOut(all, valid_fraction, key);
  CountItems(*rows, numbering, all, split.valid.get());
  return split;
}

Numbering PairFeaturizer::AddItems(const RowSummary& summary) {
  std::unordered_map<std::string, int32_t> numbers;
  for (const std::string& name : items_) numbers.emplace(name, numbers.size());
  Names added;
  for (const RowSummary::Label& label : summary.labels) {
    if (!numbers.contains(label.name)) added.push_back(label.name);
  }
  SortNames(added);
  for (std::string& name : added) {
    numbers.emplace(name, items_.size());
    items_.push_back(std::move(name));
  }
  Numbering numbering{std::ssize(summary.labels)};
  for (const RowSummary::Label& label : summary.labels)
    numbering.renumbered.push_back(numbers.at(label.name));
  return numbering;
}

void PairFeaturizer::CountItems(const Rows& rows, const Numbering& numbering,
                                const std::shared_ptr<const Dataset>& all,
                                const Dataset* held_out) {
  const auto share_of = [&](int64_t size) {
    return ShardOf({0, size}, communicator_->rank(), communicator_->size());
  };
  const Tensor counts = Tensor::Zeros({std::ssize(items_)}, {DType::kInt64});
  const Tensor last_rows = Tensor::Full(counts.shape(), -1, counts.options());
  const std::span<int64_t> count_of = NumbersOf(counts);
  const std::span<int64_t> last_row_of = NumbersOf(last_rows);
  for (auto [row, end] = share_of(rows.size()); row < end; ++row) {
    const auto label = static_cast<size_t>(rows[row].label);
    if (label >= numbering.renumbered.size()) throw Rows::Damage();
    ++count_of[numbering.renumbered[label]];
    last_row_of[numbering.renumbered[label]] = row;
  }
  // Counting the held-out rows would raise the scores of their items.
  for (auto [row, end] = share_of(held_out != nullptr ? held_out->size() : 0); row < end;
       row += RowBuilder::kChunkRows) {
    const Batch batch =
        held_out->Take(NumbersIn({row, std::min(row + RowBuilder::kChunkRows, end)}));
    for (const int32_t item : batch.labels.ToVector<int32_t>()) --count_of[item];
  }
  communicator_->AllReduce(counts);
  communicator_->AllReduce(last_rows, Reduction::kMaximum);
  std::vector<int64_t> chosen = last_rows.ToVector<int64_t>();
  std::erase(chosen, -1);
  std::ranges::sort(chosen);
  seen_ = {RowsOf(all, std::move(chosen)), counts.ToVector<int64_t>()};
}

std::shared_ptr<const Dataset> PairFeaturizer::Samples(const std::shared_ptr<const Rows>& rows,
                                                       bool with_labels) const {
  return DatasetOf(rows,
                   with_labels ? std::optional(Numbering{std::ssize(items_) + 1}) : std::nullopt);
}

std::shared_ptr<const Dataset> PairFeaturizer::DatasetOf(const std::shared_ptr<const Rows>& rows,
                                                         std::optional<Numbering> items) const {
  std::optional<RowLabels> labels;
  if (items.has_value()) labels = {DType::kInt32, std::move(items)};
  return WithColumnInputs(CsrDataset(rows, schema()->CountFeatures(), {}, std::move(labels)),
                          encoding());
}

void PairFeaturizer::Describe(nlohmann::ordered_json& description) const {
  encoding().Describe(description);
  description["items"] = items_;
}

}  // namespace lockstep
