#ifndef LOCKSTEP_RUNTIME_INGEST_SCHEMA_SCHEMA_H_
#define LOCKSTEP_RUNTIME_INGEST_SCHEMA_SCHEMA_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ingest/schema/column_choices.h"

namespace lockstep {

// The views of a column's numbers or times as a quantity.
struct Quantity {
  // The scaled view is (x - mean) / deviation. A deviation of 0 means that there is none.
  double mean = 0;
  double deviation = 0;
  // A number is clamped between these before it is scaled, so that an outlier cannot dominate.
  double floor = 0;
  double ceiling = 0;
  // The extremes of the training data, which stand in for the infinities.
  double least = 0;
  double most = 0;
  // The bucketed view has a feature for each of these ascending numbers. A number between two knots
  // is shared between them by its distance, so the model can follow any curve through them.
  std::vector<double> knots;
  // What the knots' shares add up to. A model learns slowly from small values, so it follows the
  // scaled view first, and bends away from that only where the data insists.
  double knot_value = 1;
  // The value of a number's feature as a category.
  double category_value = 1;
};

// Rows of the model's tables for a column's categories.
struct CategoryRows {
  // The categories that have a row each.
  Names values;
  // The rows that all other categories are hashed into. With none, those have no feature.
  int64_t hashed = 0;

  int64_t size() const { return std::ssize(values) + hashed; }
};

// The side of a pair that a column describes. In any other table, all columns are the user's.
enum class Side : uint8_t { kUser, kItem };

struct ColumnSchema {
  std::string name;
  ColumnKind kind = ColumnKind::kIgnored;
  // Whether the job gave the kind. A categorical column then takes numbers as they are written, and
  // a numeric or date column refuses other cells.
  bool is_chosen = false;
  std::optional<Quantity> quantity;
  // A date's parts, which have the value of its knots.
  std::vector<CalendarPart> calendar;
  // For a list, the characters that part its items.
  std::string separators;
  // Whether the numbers of a numeric or date column are categories too.
  bool lists_numbers = false;
  CategoryRows categories;
  // Whether hashing tells letter case apart.
  bool hashes_case = false;
  // For indices, the rows that they may name.
  int64_t index_rows = 0;
  Side side = Side::kUser;
  // For the log: why Lockstep ignores the column. It is not saved.
  std::string why_ignored;

  bool is_feature() const { return kind < ColumnKind::kLabel; }
  bool has_quantities() const { return kind == ColumnKind::kNumeric || kind == ColumnKind::kDate; }
  // Whether it has one-hot features besides that of a missing value.
  bool has_ids() const {
    return is_feature() && (!has_quantities() || categories.size() > 0 || !calendar.empty());
  }
  // The features whose values vary, and those that a row either has or lacks.
  int64_t CountValued() const;
  int64_t CountOneHot() const;
  // The views in words, such as "numeric and categorical".
  std::string Views() const;
};

// How a table's columns become features. It is saved with the model. The valued features of all
// columns come first, then their one-hot features, and then the additions.
struct Schema {
  // Categories that a later run, which began from this model, met for the first time.
  struct Addition {
    size_t column = 0;
    CategoryRows categories;
  };

  // Every column, in the order of the training file. One of them is the label, unless the rows
  // are pairs.
  std::vector<ColumnSchema> columns;
  std::vector<Addition> additions;
  // The training files' order of day and month, for files that show none.
  DayOrder day_order = DayOrder::kUnknown;

  // Whether each column with ids has an embedding table of its own. Its additions then follow its
  // other one-hot features, the user's columns precede the item's, and a column without ids has no
  // feature for a missing value.
  bool has_column_tables = false;

  // Whether a column has many categories that recur, as users and items do, and the columns of
  // categories are no fewer than those of quantities. It is not saved.
  bool is_mostly_ids = false;

  int64_t CountFeatures() const;
  // The schema in words for the log: `13 numeric, 26 categorical, label "click"`.
  std::string Summary() const;
  // Lines for the log: the summary, and why columns were ignored.
  std::string Guesses() const;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SCHEMA_SCHEMA_H_
