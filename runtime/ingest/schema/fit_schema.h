#ifndef LOCKSTEP_RUNTIME_INGEST_SCHEMA_FIT_SCHEMA_H_
#define LOCKSTEP_RUNTIME_INGEST_SCHEMA_FIT_SCHEMA_H_

#include <cstdint>
#include <optional>

#include "runtime/ingest/schema/schema.h"
#include "runtime/ingest/schema/summarize.h"

namespace lockstep {

struct SchemaOptions {
  NumberViews numbers = NumberViews::kAuto;
  // The most rows that the hashed columns have together, unless the job sets the features.
  int64_t most_hashed = 1 << 20;
  // The job's model.features. Hashed columns get what the others leave of it.
  std::optional<int64_t> features;
  // Whether some views of quantities get small values, which suits the built-in models.
  bool softens = true;
  bool has_column_tables = false;
};

// Whether the name is like "id", "user_id" and "UserID".
bool NamesAnId(std::string_view name);

// Whether the column only numbers the rows, which would leak the order of a sorted file.
bool NumbersRows(const ColumnSummary& column, int64_t rows);

// The kind that a column's cells suggest, whatever its name.
ColumnKind LikelyKind(const ColumnSummary& column);

// Gives each column the kind that `kinds` has for it, or else the one that its cells suggest, and
// the views that suit them. Throws BadInput if no feature is left, or a date column is ambiguous.
Schema FitSchema(const Names& names, const ChosenKinds& kinds, const TableSummary& summary,
                 const SchemaOptions& options);

// The rows that a column of indices needs for those in its summary.
int64_t IndexRowsFor(const std::string& name, const ColumnSummary& indices);

// The kinds with which to summarize more data for `schema`.
ChosenKinds KindsToSummarize(const Schema& schema);

// Adds rows for the categories in `summary` that `schema` lacks. Its other features stay as they
// are.
void AddNewCategories(const TableSummary& summary, int64_t most_hashed, Schema& schema);

// The rule that holds out, as nearly as ties allow, the `fraction` of rows with the largest values
// in the column at `position`.
HoldOutRule FitHoldOutRule(const std::string& name, size_t position, const TableSummary& summary,
                           double fraction);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SCHEMA_FIT_SCHEMA_H_
