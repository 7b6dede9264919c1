#ifndef LOCKSTEP_RUNTIME_INGEST_SCHEMA_SUMMARIZE_H_
#define LOCKSTEP_RUNTIME_INGEST_SCHEMA_SUMMARIZE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/ingest/row_cache.h"
#include "runtime/ingest/schema/column_summary.h"

namespace lockstep {

// Holds out the rows whose number or date in one column is at least `threshold`.
struct HoldOutRule {
  size_t column = 0;
  bool has_dates = false;
  double threshold = INFINITY;

  bool HoldsOut(const TypedCell& cell, absl::FunctionRef<DayOrder()> order) const;
};

constexpr int64_t kMostListedIds = 1 << 22;

struct SummaryRequest {
  Names names;
  // Columns that are to be ignored are not read.
  ChosenKinds kinds;
  // The order of day and month that the job sets, and the one to assume if the files show none.
  DayOrder day_order = DayOrder::kUnknown;
  DayOrder usual_day_order = DayOrder::kUnknown;
  // If set, that column is read in any case and summarized finely, and the rows that the rule holds
  // out are left out.
  std::optional<HoldOutRule> hold_out;
  // If set, the rows in which this column is empty are left out.
  std::optional<size_t> needed;
  // Columns that may list up to kMostListedIds values each, since they identify users or items.
  std::vector<size_t> id_columns;
};

struct TableSummary {
  int64_t rows = 0;
  // The order by which ambiguous dates were read, if there were any.
  DayOrder day_order = DayOrder::kUnknown;
  // One for each of the request's names.
  std::vector<ColumnSummary> columns;
};

// Summarizes every row of `files`, which `format` says how to read, or takes the summary from the
// cache, if that has a folder. The ranks and their threads share the work, and the result does not
// depend on their number. All ranks call it.
TableSummary Summarize(Communicator& communicator, const DataFiles& files, RowFormat format,
                       const SummaryRequest& request, const CacheOptions& cache);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SCHEMA_SUMMARIZE_H_
