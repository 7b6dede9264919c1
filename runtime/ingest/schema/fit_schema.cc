#include "runtime/ingest/schema/fit_schema.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "runtime/ingest/schema/fit_quantity.h"

namespace lockstep {
namespace {

// Fewer rows than this cannot show that a column's values never repeat.
constexpr int64_t kRowsThatShowUniqueness = 20;
// Each value then shares its row with another with a chance of about 40%.
constexpr int64_t kRowsForAHashedValue = 2;
constexpr int64_t kManyIds = 500;

// Whether all numbers are dates such as 20240304, or Unix times from 1990 to 2040.
bool AreTimes(const Bins& numbers) {
  const auto is_recent = [](double number) {
    const std::optional<double> time = TimeOfNumber(number);
    return time > (number < 1e8 ? -2.2e9 : 6.3e8) && time < 2.2e9 && number < 1e14;
  };
  return !numbers.empty() && numbers.back().most < 4 * numbers.front().least &&
         std::ranges::all_of(
             numbers, [&](const Bin& bin) { return is_recent(bin.least) && is_recent(bin.most); });
}

CategoryRows RowsFor(const ValueCounts& values) {
  if (values.is_complete()) return {.values = values.Sorted()};
  return {.hashed = kRowsForAHashedValue * values.distinct()};
}

// The values that a column of a settled kind has as categories.
ValueCounts CategoriesOf(const ColumnSchema& column, const ColumnSummary& summary) {
  if (column.kind == ColumnKind::kList) return summary.Items(column.separators);
  if (column.has_quantities()) {
    ValueCounts values = column.lists_numbers ? summary.wholes : ValueCounts(INT64_MAX);
    // A word that recurs among numbers, such as "unknown" or "10+", means something of its own.
    const bool has_words = column.kind == ColumnKind::kNumeric && !column.is_chosen;
    for (const std::string& word :
         has_words&& summary.words.is_complete() ? summary.words.Sorted() : Names()) {
      if (const int64_t count = summary.words.CountOf(word); count > 1)
        values.Add(CategoryNamed(word), count);
    }
    return values;
  }
  ValueCounts values = summary.Categories();
  // One spelling of a missing value is left unlisted, so that other files may spell it otherwise.
  if (summary.missing.distinct() + std::min<int64_t>(summary.CountOf(CellType::kEmpty), 1) > 1)
    values.Merge(summary.missing);
  return values;
}

void RequireKnownOrder(const std::string& name, const ColumnSummary& summary) {
  if (summary.ambiguous_dates == 0) return;
  throw BadInput("no date in column ", Quoted(name),
                 " shows whether the day or the month comes first; set data.date_order to "
                 "\"day-first\" or \"month-first\", or list the column in data.categorical");
}

void FitViews(const ColumnSummary& summary, NumberViews views, ColumnSchema& column) {
  const Bins numbers = summary.numbers.Sorted();
  if (column.kind == ColumnKind::kDate) {
    RequireKnownOrder(column.name, summary);
    const Bins times = summary.Times();
    column.quantity = FitQuantity(times, NumberViews::kAuto, /*extrapolates=*/false);
    column.calendar = CalendarOf(times);
  } else if (column.kind == ColumnKind::kList) {
    const bool has_only_spaces =
        column.is_chosen && summary.joined.distinct() == 0 && summary.items.distinct() == 0;
    column.separators = has_only_spaces ? " " : kListSeparators;
  } else if (column.kind == ColumnKind::kNumeric ||
             100 * summary.CountOf(CellType::kFraction) > summary.filled()) {
    column.quantity = FitQuantity(numbers, views, /*extrapolates=*/true);
  }
  // Nothing tells a user's number from an age, so whole numbers that repeat are categories too,
  // unless each has a knot already.
  const int64_t knots =
      column.quantity.has_value() ? std::max<int64_t>(std::ssize(column.quantity->knots), 2) : 0;
  column.lists_numbers =
      column.has_quantities() && !column.is_chosen && views == NumberViews::kAuto &&
      summary.CountOf(CellType::kWhole) > 10 * summary.CountOf(CellType::kFraction) &&
      summary.wholes.distinct() > knots &&
      summary.wholes.UniqueShare() < (column.kind == ColumnKind::kDate ? 0.05 : 0.5);
  const ValueCounts values = CategoriesOf(column, summary);
  column.categories = RowsFor(values);
  column.hashes_case = !values.is_complete() && values.TellsCaseApart();
}

bool IsMostlyIds(const Schema& schema, const TableSummary& summary) {
  bool has_ids = false;
  int64_t lead_of_categories = 0;
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    const ColumnSchema& column = schema.columns[i];
    if (!column.is_feature()) continue;
    const bool holds_ids =
        column.kind == ColumnKind::kIndices ||
        (column.categories.size() >= kManyIds && column.kind != ColumnKind::kDate &&
         (column.categories.hashed > 0 ||
          CategoriesOf(column, summary.columns[i]).UniqueShare() < 0.3));
    has_ids = has_ids || holds_ids;
    lead_of_categories += holds_ids || !column.has_quantities() ? 1 : -1;
  }
  return has_ids && lead_of_categories >= 0;
}

// A model learns slowly from small values, so a view that would overfit gets one.
void Soften(bool is_mostly_ids, const ColumnSummary& summary, ColumnSchema& column) {
  if (!column.quantity.has_value()) return;
  Quantity& quantity = *column.quantity;
  const bool is_date = column.kind == ColumnKind::kDate;
  const bool holds_counts = !is_date && LookLikeCounts(summary.numbers.Sorted());
  if (!is_date) quantity.knot_value = 0.5;
  if (holds_counts && column.lists_numbers) quantity.category_value = 0.3;
  if (!is_mostly_ids) return;
  // A feature that every row has is learnt long before an id that few rows have, and takes the
  // credit for it: a day stands in for the users of that day.
  const bool may_stand_in = is_date || (column.categories.size() >= kManyIds && !holds_counts);
  if (may_stand_in) quantity.knot_value = 0.1;
  quantity.deviation *= may_stand_in ? 50 : 10;
}

// Why a column that the job says nothing of can teach a model nothing, or else "".
std::string WhyUseless(const ColumnSchema& column, const ColumnSummary& summary, int64_t rows) {
  constexpr double kNearlyAll = 0.98;
  if (summary.filled() == 0) return "it is empty";
  if (column.kind == ColumnKind::kNumeric && NumbersRows(summary, rows))
    return "it numbers the rows";
  const bool is_unique = !column.has_quantities() && !column.quantity.has_value() &&
                         summary.filled() >= kRowsThatShowUniqueness &&
                         // A sample of the values may miss the few that fill most rows.
                         CategoriesOf(column, summary).distinct() > summary.filled() / 2 &&
                         CategoriesOf(column, summary).UniqueShare() > kNearlyAll;
  // That a cell is filled at all may say something.
  return is_unique && summary.filled() > rows * 9 / 10 ? "its values do not repeat" : "";
}

// Scales the hashed rows so that they add up to about `total`.
void ShareHashedRows(const std::vector<CategoryRows*>& all, int64_t total, bool may_grow) {
  int64_t wanted = 0;
  for (const CategoryRows* rows : all) wanted += rows->hashed;
  if (wanted == 0 || (wanted <= total && !may_grow)) return;
  // Shares go by the square root, so that one huge column leaves the others some room.
  double shares = 0;
  for (const CategoryRows* rows : all) shares += std::sqrt(rows->hashed);
  for (CategoryRows* rows : all) {
    if (rows->hashed == 0) continue;
    const auto share =
        static_cast<int64_t>(static_cast<double>(total) * std::sqrt(rows->hashed) / shares);
    rows->hashed = std::max<int64_t>(may_grow ? share : std::min(share, rows->hashed), 1);
  }
}

}  // namespace

bool NamesAnId(std::string_view name) {
  if (!absl::EndsWithIgnoreCase(name, "id")) return false;
  if (name.size() == 2) return true;
  const char before = name[name.size() - 3];
  return absl::StrContains("_- .", before) ||
         (absl::ascii_islower(before) && name[name.size() - 2] == 'I');
}

bool NumbersRows(const ColumnSummary& column, int64_t rows) {
  if (rows < kRowsThatShowUniqueness || column.CountOf(CellType::kWhole) < rows ||
      column.wholes.UniqueShare() < 1)
    return false;
  // A file may hold a sample of the rows that were numbered.
  const Bins bins = column.numbers.Sorted();
  return bins.back().most - bins.front().least < 2 * static_cast<double>(rows);
}

ColumnKind LikelyKind(const ColumnSummary& column) {
  const int64_t filled = column.filled();
  if (10 * column.CountOf(CellType::kDate) > 8 * filled) return ColumnKind::kDate;
  if (column.lists > 1 && 50 * column.lists > filled && 10 * column.numeric() < 9 * filled)
    return ColumnKind::kList;
  if (2 * column.numeric() <= filled) return ColumnKind::kCategorical;
  const bool has_times =
      column.CountOf(CellType::kFraction) == 0 && AreTimes(column.numbers.Sorted());
  return has_times ? ColumnKind::kDate : ColumnKind::kNumeric;
}

Schema FitSchema(const Names& names, const ChosenKinds& kinds, const TableSummary& summary,
                 const SchemaOptions& options) {
  Schema schema{.day_order = summary.day_order, .has_column_tables = options.has_column_tables};
  for (size_t i = 0; i < names.size(); ++i) {
    const ColumnSummary& cells = summary.columns[i];
    ColumnSchema& column = schema.columns.emplace_back(names[i]);
    column.is_chosen = kinds[i].has_value();
    column.kind = kinds[i].value_or(ColumnKind::kCategorical);
    if (!column.is_chosen) {
      const bool holds_ids =
          NamesAnId(names[i]) && cells.lists == 0 && cells.CountOf(CellType::kFraction) == 0;
      if (!holds_ids) column.kind = LikelyKind(cells);
      const bool is_number =
          column.kind == ColumnKind::kDate && cells.CountOf(CellType::kDate) == 0;
      if (is_number && options.numbers != NumberViews::kAuto) column.kind = ColumnKind::kNumeric;
    }
    if (!column.is_feature() || column.kind == ColumnKind::kIndices) continue;
    FitViews(cells, options.numbers, column);
    if (!column.is_chosen) column.why_ignored = WhyUseless(column, cells, summary.rows);
  }
  // If all are useless, the likelier mistake is the guess.
  const auto is_useful = [](const ColumnSchema& column) {
    return column.is_feature() && column.why_ignored.empty();
  };
  const bool has_useful = std::ranges::any_of(schema.columns, is_useful);
  std::vector<CategoryRows*> rows;
  int64_t hashed = 0;
  for (ColumnSchema& column : schema.columns) {
    if (!has_useful) column.why_ignored.clear();
    if (!column.why_ignored.empty())
      column = {.name = column.name, .why_ignored = column.why_ignored};
    rows.push_back(&column.categories);
    hashed += column.categories.hashed;
  }
  if (std::ranges::none_of(schema.columns, is_useful))
    throw BadInput("every column but the label is ignored");
  schema.is_mostly_ids = IsMostlyIds(schema, summary);
  if (options.softens && options.numbers == NumberViews::kAuto) {
    for (size_t i = 0; i < names.size(); ++i)
      Soften(schema.is_mostly_ids, summary.columns[i], schema.columns[i]);
  }
  const int64_t left = options.features.value_or(0) - (schema.CountFeatures() - hashed);
  ShareHashedRows(rows, left > 0 ? left : options.most_hashed, /*may_grow=*/left > 0);
  return schema;
}

int64_t IndexRowsFor(const std::string& name, const ColumnSummary& indices) {
  const Bins bins = indices.numbers.Sorted();
  const double largest = bins.empty() ? 0 : bins.back().most;
  if (largest < INT32_MAX) return static_cast<int64_t>(largest) + 1;
  throw BadInput("the column ", Quoted(name),
                 " has an index of 2^31 or more, which no table holds. ",
                 "Move it from data.indices to data.categorical, which numbers the values");
}

ChosenKinds KindsToSummarize(const Schema& schema) {
  ChosenKinds kinds;
  for (const ColumnSchema& column : schema.columns) {
    if (!column.is_feature()) {
      kinds.emplace_back(ColumnKind::kIgnored);
    } else if (column.is_chosen || column.kind == ColumnKind::kList) {
      kinds.emplace_back(column.kind);
    } else {
      kinds.emplace_back();
    }
  }
  return kinds;
}

void AddNewCategories(const TableSummary& summary, int64_t most_hashed, Schema& schema) {
  // Past this many values, listing more would make model.json slow to read.
  constexpr int64_t kMostListed = 1 << 21;
  const size_t old_additions = schema.additions.size();
  int64_t listed = 0;
  for (const ColumnSchema& column : schema.columns) listed += std::ssize(column.categories.values);
  for (const Schema::Addition& old : schema.additions) listed += std::ssize(old.categories.values);

  for (size_t i = 0; i < schema.columns.size(); ++i) {
    const ColumnSchema& column = schema.columns[i];
    if (!column.is_feature() || column.kind == ColumnKind::kIndices) continue;
    if (schema.has_column_tables && !column.has_ids()) continue;
    // A value in another letter case has been finding a listed row, and goes on doing so.
    std::unordered_set<uint64_t> known;
    bool is_hashed = false;
    const auto learn = [&](const CategoryRows& rows) {
      is_hashed = is_hashed || rows.hashed > 0;
      for (const std::string& value : rows.values) known.insert(CategoryNamed(value).folded_hash);
    };
    learn(column.categories);
    for (size_t old = 0; old < old_additions; ++old) {
      if (schema.additions[old].column == i) learn(schema.additions[old].categories);
    }
    if (is_hashed) continue;
    CategoryRows rows = RowsFor(CategoriesOf(column, summary.columns[i]));
    std::erase_if(rows.values, [&](const std::string& value) {
      return known.contains(CategoryNamed(value).folded_hash) || IsMissing(value);
    });
    listed += std::ssize(rows.values);
    if (listed > kMostListed && !rows.values.empty())
      rows = {.hashed = kRowsForAHashedValue * std::max<int64_t>(std::ssize(known), rows.size())};
    if (rows.size() > 0) schema.additions.push_back({i, std::move(rows)});
  }
  std::vector<CategoryRows*> added;
  for (size_t i = old_additions; i < schema.additions.size(); ++i)
    added.push_back(&schema.additions[i].categories);
  ShareHashedRows(added, most_hashed, /*may_grow=*/false);
}

HoldOutRule FitHoldOutRule(const std::string& name, size_t position, const TableSummary& summary,
                           double fraction) {
  const ColumnSummary& column = summary.columns[position];
  HoldOutRule rule{.column = position,
                   .has_dates = column.CountOf(CellType::kDate) > column.numeric()};
  if (rule.has_dates) RequireKnownOrder(name, column);
  const Bins bins = rule.has_dates ? column.Times() : column.numbers.Sorted();
  if (bins.size() < 2 || 2 * CountIn(bins) < column.filled()) {
    throw BadInput("data.valid_by names ", Quoted(name),
                   ", which must hold numbers or dates that are not all the same, and must not be "
                   "in data.categorical. For the rows of a single period, remove that key");
  }
  const double wanted = fraction * static_cast<double>(summary.rows);
  double held_out = 0;
  for (size_t i = bins.size() - 1; i > 0; --i) {
    const auto count = static_cast<double>(bins[i].count);
    if (held_out > 0 && held_out + count / 2 > wanted) break;
    held_out += count;
    rule.threshold = bins[i].least;
  }
  return rule;
}

}  // namespace lockstep
