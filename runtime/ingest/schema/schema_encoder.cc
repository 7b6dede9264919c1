#include "runtime/ingest/schema/schema_encoder.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_format.h"

namespace lockstep {

class IndexedSchema {
 public:
  struct Field : ColumnIds {
    // Maps the hash of each listed value to its id. A value's folded hash is there too, unless
    // another value has taken it.
    absl::flat_hash_map<uint64_t, int32_t, MixBits> ids;
    Range hashed;
  };

  explicit IndexedSchema(std::shared_ptr<const Schema> shared) : schema(std::move(shared)) {
    std::vector<size_t> field_of;
    for (const ColumnSchema& column : schema->columns) {
      field_of.push_back(fields.size());
      if (column.is_feature()) fields.push_back({{&column, valued}});
      valued += column.CountValued();
    }
    if (schema->has_column_tables) {
      PlaceByColumn();
      return;
    }
    int64_t next = valued;
    for (Field& field : fields) PlaceOneHot(field, next);
    for (const auto& [column, categories] : schema->additions)
      AddRows(categories, next += categories.size(), fields[field_of[column]]);
  }

  const std::shared_ptr<const Schema> schema;
  std::vector<Field> fields;
  int64_t valued = 0;

 private:
  static void PlaceOneHot(Field& field, int64_t& next) {
    field.missing = next;
    next += field.column->CountOneHot();
    AddRows(field.column->categories, next, field);
  }

  void PlaceByColumn() {
    std::multimap<const ColumnSchema*, const CategoryRows*> additions;
    for (const auto& [column, categories] : schema->additions)
      additions.emplace(&schema->columns[column], &categories);
    int64_t next_valued = 0;
    int64_t next = valued;
    for (const Side side : {Side::kUser, Side::kItem}) {
      for (Field& field : fields) {
        if (field.column->side != side) continue;
        field.valued = std::exchange(next_valued, next_valued + field.column->CountValued());
        field.table = {next, next};
        if (!field.column->has_ids()) continue;
        PlaceOneHot(field, next);
        for (auto [added, end] = additions.equal_range(field.column); added != end; ++added)
          AddRows(*added->second, next += added->second->size(), field);
        field.table.end = next;
      }
    }
  }

  static void AddRows(const CategoryRows& rows, int64_t end, Field& field) {
    field.ids.reserve(field.ids.size() + rows.values.size());
    for (const auto hash : {&Category::hash, &Category::folded_hash}) {
      auto id = static_cast<int32_t>(end - rows.size());
      for (const std::string& value : rows.values)
        field.ids.try_emplace(CategoryNamed(value).*hash, id++);
    }
    if (rows.hashed > 0) field.hashed = {end - rows.hashed, end};
  }
};

namespace {

constexpr double kSecondsInAYear = 365.2425 * 86400;

// As upper_bound, but with comparisons that neither branch nor wait for each other.
int64_t CountUpTo(const std::vector<double>& knots, double x) {
  constexpr size_t kStride = 8;
  size_t first = 0;
  for (size_t i = kStride; i < knots.size(); i += kStride) first += knots[i] <= x ? kStride : 0;
  auto count = static_cast<int64_t>(first);
  for (size_t i = first; i < first + kStride; ++i)
    count += static_cast<int>(i < knots.size()) &
             static_cast<int>(knots[std::min(i, knots.size() - 1)] <= x);
  return count;
}

// Encodes one row.
class RowEncoding {
 public:
  RowEncoding(const IndexedSchema& index, const EncodingOptions& options, const CellStyle& style,
              RowBuilder& rows)
      : index_(index), options_(options), style_(style), rows_(rows), reader_(style) {}

  void AddField(size_t number, const Cell& cell) {
    const IndexedSchema::Field& field = index_.fields[number];
    const ColumnSchema& column = *field.column;
    if (column.kind == ColumnKind::kIndices) return AddIndices(field, cell);
    const bool is_as_written = column.is_chosen && column.kind == ColumnKind::kCategorical;
    const TypedCell& typed = is_as_written ? reader_.ReadAsWritten(cell)
                                           : reader_.Read(cell, column.kind == ColumnKind::kDate);
    if (typed.type == CellType::kEmpty || typed.type == CellType::kMissing) {
      const int64_t listed =
          typed.type == CellType::kMissing ? FindListed(field, typed.category) : kNoId;
      listed != kNoId ? AddOneHot(listed) : AddMissing(field);
    } else if (column.kind == ColumnKind::kList) {
      AddItems(number, cell);
    } else if (column.has_quantities()) {
      AddNumberOrDate(number, cell, typed);
    } else {
      if (typed.type == CellType::kFraction || typed.type == CellType::kInfinity)
        return AddQuantity(field, typed.number);
      AddCategory(number, typed.category);
      if (typed.type == CellType::kWhole) AddQuantity(field, typed.number);
    }
  }

  void AddWeight(const Cell& cell) {
    const TypedCell& typed = reader_.Read(cell, /*reads_dates=*/false);
    if (typed.type == CellType::kEmpty && !options_.is_training) return;
    RequireNoDoubt(cell, typed);
    if (typed.type != CellType::kWhole && typed.type != CellType::kFraction)
      throw BadInput("the weight ", Quoted(TextOf(cell, buffer_)), " is not a finite number");
    rows_.SetWeight(typed.number);
  }

  void HoldOutBy(const HoldOutRule& rule, const Cell& cell) {
    if (rule.HoldsOut(reader_.Read(cell, /*reads_dates=*/true), [&] { return FindOrder(); }))
      rows_.HoldOut();
  }

  // The one-hot features go last, since a row stores no values for the 1s at its end.
  void Finish() {
    for (const OneHot& feature : one_hot_) {
      const int64_t id = feature.id != kNoId ? feature.id : FindCategory(feature);
      if (id != kNoId) Add(id, feature.value);
    }
    rows_.Merge();
  }

 private:
  // Cheaper than an optional, which these loops would pass through memory.
  static constexpr int64_t kNoId = -1;

  // A category has no id until the row's end, so that the cache misses of all lookups overlap.
  struct OneHot {
    int64_t id;
    double value;
    uint64_t hash;
    size_t field;
    uint64_t folded_hash;
  };

  [[gnu::always_inline]] void Add(int64_t id, double value) {
    if (id >= options_.features) {
      const int64_t first = index_.valued < options_.features ? index_.valued : 0;
      id = first + static_cast<int64_t>(Scramble(id, 32) * (options_.features - first) >> 32);
    }
    rows_.Add(static_cast<int32_t>(id), static_cast<float>(value));
  }

  void AddOneHot(int64_t id, double value = 1) { one_hot_.emplace_back(id, value); }

  void AddMissing(const IndexedSchema::Field& field) {
    if (!index_.schema->has_column_tables || field.table.size() > 0) AddOneHot(field.missing);
  }

  void AddIndices(const IndexedSchema::Field& field, const Cell& cell) {
    const ColumnSchema& column = *field.column;
    reader_.ForEachIndex(cell, [&](int64_t index, std::string_view text) {
      if (index >= 0 && index < column.index_rows) return AddOneHot(field.missing + index);
      if (index < 0) {
        throw BadInput(Quoted(text), " in column ", Quoted(column.name),
                       " is not a whole number of 0 or more, though data.indices lists the column");
      }
      throw BadInput("the index ", index, " in column ", Quoted(column.name),
                     " is outside its table, whose ", column.index_rows,
                     " rows are numbered from 0; training takes that size from model.table_rows, "
                     "or else from the largest index");
    });
  }

  static int64_t FindListed(const IndexedSchema::Field& field, const Category& value) {
    auto found = field.ids.find(value.hash);
    if (found == field.ids.end() && value.folded_hash != value.hash)
      found = field.ids.find(value.folded_hash);
    return found == field.ids.end() ? kNoId : found->second;
  }

  void AddCategory(size_t number, const Category& value, double strength = 1) {
    index_.fields[number].ids.prefetch(value.hash);
    one_hot_.emplace_back(kNoId, strength, value.hash, number, value.folded_hash);
  }

  int64_t FindCategory(const OneHot& value) {
    const IndexedSchema::Field& field = index_.fields[value.field];
    int64_t id = FindListed(field, {"", value.hash, value.folded_hash});
    if (id == kNoId && field.hashed.size() > 0) {
      const uint64_t hash = field.column->hashes_case ? value.hash : value.folded_hash;
      id =
          field.hashed.begin + static_cast<int64_t>(Scramble(hash, 32) * field.hashed.size() >> 32);
    }
    if (!options_.is_training) rows_.CountCategory(value.field, id != kNoId);
    return id;
  }

  void AddItems(size_t number, const Cell& cell) {
    const IndexedSchema::Field& field = index_.fields[number];
    bool has_items = false;
    reader_.ForEachItem(Trimmed(TextOf(cell, buffer_)), field.column->separators,
                        [&](const Category& item) {
                          has_items = true;
                          AddCategory(number, item);
                        });
    if (!has_items) AddOneHot(field.missing);
  }

  void AddQuantity(const IndexedSchema::Field& field, double x) {
    if (!field.column->quantity.has_value()) return;
    const Quantity& quantity = *field.column->quantity;
    if (std::isinf(x)) x = x > 0 ? quantity.most : quantity.least;
    int64_t id = field.valued;
    if (quantity.deviation > 0)
      Add(id++,
          (std::clamp(x, quantity.floor, quantity.ceiling) - quantity.mean) / quantity.deviation);
    const std::vector<double>& knots = quantity.knots;
    if (knots.empty()) return;
    int64_t above = CountUpTo(knots, x);
    if (field.column->kind == ColumnKind::kDate && x > quantity.most) {
      // The further off a time is, the less the last days alone say about it. So it shares the
      // knots of an equally long time before the end.
      above = CountUpTo(knots, quantity.most - (x - quantity.most));
      const int64_t first = std::max<int64_t>(above - 1, 0);
      for (int64_t knot = first; knot < std::ssize(knots); ++knot)
        Add(id + knot, quantity.knot_value / static_cast<double>(std::ssize(knots) - first));
      return;
    }
    if (above == 0 || above == std::ssize(knots) || x == knots[above - 1])
      return Add(id + std::max<int64_t>(above - 1, 0), quantity.knot_value);
    const double share = (x - knots[above - 1]) / (knots[above] - knots[above - 1]);
    Add(id + above - 1, quantity.knot_value * (1 - share));
    Add(id + above, quantity.knot_value * share);
  }

  void AddNumberOrDate(size_t number, const Cell& cell, const TypedCell& typed) {
    const IndexedSchema::Field& field = index_.fields[number];
    const ColumnSchema& column = *field.column;
    RequireNoDoubt(cell, typed);
    const double x = QuantityIn(column, typed);
    if (std::isnan(x)) return AddUnreadable(number, cell, typed);
    AddQuantity(field, x);
    // Long ids may all round to one number, and then have no quantity.
    static const Quantity none;
    const Quantity& quantity = column.quantity.has_value() ? *column.quantity : none;
    if (column.kind == ColumnKind::kDate && !column.lists_numbers && !options_.is_training) {
      // Dates that far off are more likely misread than new.
      constexpr double kFar = 30 * kSecondsInAYear;
      rows_.CountCategory(number, !column.quantity.has_value() ||
                                      (x > quantity.least - kFar && x < quantity.most + kFar));
    }
    int64_t id = field.missing + 1;
    for (const CalendarPart part : column.calendar) {
      AddOneHot(id + PartOfTime(x, part), quantity.knot_value);
      id += kCalendarPartSizes[static_cast<int>(part)];
    }
    if (column.lists_numbers && typed.type == CellType::kWhole)
      AddCategory(number, typed.category, quantity.category_value);
  }

  // NaN if the cell has none.
  double QuantityIn(const ColumnSchema& column, const TypedCell& typed) {
    if (typed.type == CellType::kWord) return NAN;
    if (column.kind == ColumnKind::kNumeric) return typed.number;
    if (typed.type != CellType::kDate) return TimeOfNumber(typed.number).value_or(NAN);
    const Date date = InCenturyOf(column, typed);
    if (!date.is_ambiguous()) return date.In(DayOrder::kUnknown);
    const DayOrder order = FindOrder();
    if (order != DayOrder::kUnknown) return date.In(order);
    throw BadInput(Quoted(typed.category.text), " in column ", Quoted(column.name),
                   " may have its day or its month first, and no other date shows which; set "
                   "data.date_order to \"day-first\" or \"month-first\"");
  }

  // If training had dates before 1969, a year of two digits is the one nearest to its dates.
  static Date InCenturyOf(const ColumnSchema& column, const TypedCell& typed) {
    if (!column.quantity.has_value() || column.quantity->least >= -kSecondsInAYear)
      return typed.date;
    const double middle = (column.quantity->least + column.quantity->most) / 2;
    const int latest_year = 1970 + 50 + static_cast<int>(middle / kSecondsInAYear);
    return ParseDate(typed.category.text, std::max(latest_year, 100)).value_or(typed.date);
  }

  DayOrder FindOrder() const {
    DayOrder order = options_.day_order;
    if (order == DayOrder::kUnknown && style_.find_day_order) order = style_.find_day_order();
    return order == DayOrder::kUnknown ? index_.schema->day_order : order;
  }

  // ParseNumber's error names the two numbers that the cell may be.
  void RequireNoDoubt(const Cell& cell, const TypedCell& typed) {
    if (typed.type == CellType::kDoubtful) ParseNumber(Trimmed(TextOf(cell, buffer_)), style_.mark);
  }

  void AddUnreadable(size_t number, const Cell& cell, const TypedCell& typed) {
    const IndexedSchema::Field& field = index_.fields[number];
    const ColumnSchema& column = *field.column;
    const std::string_view text = Trimmed(TextOf(cell, buffer_));
    if (column.is_chosen) {
      throw BadInput(Quoted(text), " in column ", Quoted(column.name), " is not a ",
                     column.kind == ColumnKind::kDate ? "date, though data.dates"
                                                      : "finite number, though data.numeric",
                     " lists the column");
    }
    const int64_t listed = FindListed(field, typed.category);
    listed != kNoId ? AddOneHot(listed) : AddMissing(field);
    if (listed == kNoId) rows_.CountUnreadable(number, text);
  }

  const IndexedSchema& index_;
  const EncodingOptions& options_;
  const CellStyle& style_;
  RowBuilder& rows_;
  CellReader reader_;
  std::string buffer_;
  absl::InlinedVector<OneHot, 64> one_hot_;
};

class SchemaEncoder final : public ColumnEncoder {
 public:
  SchemaEncoder(std::shared_ptr<const IndexedSchema> index, const EncodingOptions& options)
      : index_(std::move(index)), options_(options) {
    const std::vector<ColumnSchema>& all = index_->schema->columns;
    for (size_t i = 0; i < index_->fields.size(); ++i) {
      const IndexedSchema::Field& field = index_->fields[i];
      if (field.column->side == Side::kItem && !options.with_item_side) continue;
      fields_.push_back(i);
      columns_.push_back({.name = field.column->name,
                          .asked_by = "the model",
                          .is_numeric = field.column->kind == ColumnKind::kNumeric,
                          .may_hold_dates = field.column->kind == ColumnKind::kDate});
    }
    const auto weight = std::ranges::find(all, ColumnKind::kWeight, &ColumnSchema::kind);
    if (options.with_weights && weight != all.end()) {
      weight_ = columns_.size();
      columns_.push_back({weight->name, "data.weight_column", options.is_training, true});
    }
    if (const std::optional<HoldOutRule>& rule = options.hold_out)
      columns_.push_back(
          {all[rule->column].name, "data.valid_by", true, !rule->has_dates, rule->has_dates});
    const auto label = std::ranges::find(all, ColumnKind::kLabel, &ColumnSchema::kind);
    columns_.push_back({label != all.end() ? label->name : options.item_column, "the model"});
  }

  void AddFeatures(const Cells& cells, const CellStyle& style, RowBuilder& rows) const override {
    RowEncoding row(*index_, options_, style, rows);
    for (size_t i = 0; i < fields_.size(); ++i) row.AddField(fields_[i], cells[i]);
    if (weight_.has_value()) row.AddWeight(cells[*weight_]);
    if (options_.hold_out.has_value())
      row.HoldOutBy(*options_.hold_out, cells[columns_.size() - 2]);
    row.Finish();
  }

 private:
  const std::shared_ptr<const IndexedSchema> index_;
  const EncodingOptions options_;
  // The number of the field that each of the first columns is.
  std::vector<size_t> fields_;
  // The position of the weight among the columns.
  std::optional<size_t> weight_;
};

}  // namespace

std::shared_ptr<const IndexedSchema> IndexSchema(std::shared_ptr<const Schema> schema) {
  return std::make_shared<IndexedSchema>(std::move(schema));
}

std::vector<ColumnIds> IdsOfColumns(const IndexedSchema& schema) {
  return {schema.fields.begin(), schema.fields.end()};
}

std::shared_ptr<const ColumnEncoder> MakeSchemaEncoder(std::shared_ptr<const IndexedSchema> schema,
                                                       const EncodingOptions& options) {
  return std::make_shared<SchemaEncoder>(std::move(schema), options);
}

Names DescribeMisfits(const Schema& schema, const DataFiles& files, const RowSummary& summary) {
  constexpr size_t kMostLines = 10;
  Names lines;
  auto counts = summary.columns.begin();
  for (const ColumnSchema& column : schema.columns) {
    if (!column.is_feature() || counts == summary.columns.end()) continue;
    if (const int64_t count = counts->unreadable; count > 0) {
      lines.push_back(absl::StrCat(
          "note: ", files.Where(counts->first_unreadable), ": ", counts->first_unreadable_cell,
          " in column ", Quoted(column.name), " is not a ",
          column.kind == ColumnKind::kDate ? "date" : "number", ", and is read as missing",
          count > 1 ? absl::StrCat(" (and ", count - 1, " more)") : ""));
    }
    if (counts->unknown > counts->known) {
      lines.push_back(absl::StrFormat(
          "warning: %s: %d of the %d values in column %s did not occur in training, so the model "
          "knows %s of them",
          files.Names(), counts->unknown, counts->unknown + counts->known, Quoted(column.name),
          column.lists_numbers ? "only the size" : "nothing"));
    }
    ++counts;
  }
  if (lines.size() > kMostLines) {
    lines[kMostLines] = absl::StrCat("note: and ", lines.size() - kMostLines, " more like these");
    lines.resize(kMostLines + 1);
  }
  return lines;
}

}  // namespace lockstep
