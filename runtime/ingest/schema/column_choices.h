#ifndef LOCKSTEP_RUNTIME_INGEST_SCHEMA_COLUMN_CHOICES_H_
#define LOCKSTEP_RUNTIME_INGEST_SCHEMA_COLUMN_CHOICES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ingest/dates.h"
#include "runtime/ingest/tabular_sample.h"

namespace lockstep {

enum class ColumnKind : uint8_t {
  kCategorical,
  kNumeric,
  kList,
  kDate,
  kIndices,
  kLabel,
  kWeight,
  kIgnored
};
constexpr std::string_view kColumnKindNames[] = {"categorical", "numeric", "list",   "date",
                                                 "indices",     "label",   "weight", "ignored"};
inline std::string_view NameOf(ColumnKind kind) { return kColumnKindNames[static_cast<int>(kind)]; }

// The values of data.numbers.
enum class NumberViews : uint8_t { kAuto, kBucketed, kScaled, kRaw };

// What a job has said of its columns. A list has names, positions from 1, globs and ranges "a..b".
struct ColumnChoices {
  std::optional<std::string> label;
  std::optional<std::string> weight;
  std::optional<std::string> valid_by;
  Names categorical;
  Names numeric;
  Names lists;
  Names dates;
  Names indices;
  Names ignored;
  // model.table_rows: one number for all of `indices`, one for each, or none to go by the data.
  std::vector<int64_t> table_rows;
  // For a table of pairs, which has no label: the columns of each tower. The first identifies a
  // user or an item.
  Names user_columns;
  Names item_columns;
  NumberViews numbers = NumberViews::kAuto;
  // How many labels the model tells apart, or 0 if it predicts a number.
  int64_t most_classes = 2;
};

// For each column, the kind that the job gives it, if any.
using ChosenKinds = std::vector<std::optional<ColumnKind>>;

// Applies the choices but the label's. Columns with no name are ignored unless they are chosen.
ChosenKinds ChooseKinds(const TabularSample& sample, const ColumnChoices& choices);

// The position of the column that the job's `key` gives by its name or its position from 1.
size_t FindChosenColumn(const TabularSample& sample, const std::string& name, const char* key);

// The positions of the columns that a list of the job's gives, in its order and each once.
std::vector<size_t> FindChosenColumns(const TabularSample& sample, const Names& items,
                                      const char* key);

// The position of the label's column. Throws BadInput if the choices and the sample leave it open.
size_t FindLabel(const TabularSample& sample, const ColumnChoices& choices);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SCHEMA_COLUMN_CHOICES_H_
