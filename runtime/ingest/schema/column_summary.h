#ifndef LOCKSTEP_RUNTIME_INGEST_SCHEMA_COLUMN_SUMMARY_H_
#define LOCKSTEP_RUNTIME_INGEST_SCHEMA_COLUMN_SUMMARY_H_

#include <array>
#include <cstdint>
#include <optional>

#include "runtime/ingest/schema/column_choices.h"
#include "runtime/ingest/schema/histogram.h"

namespace lockstep {

// All that is kept of one column's cells, in bounded memory. It holds what each kind of column
// would need, since the kind is decided only once all rows have been seen.
struct ColumnSummary {
  ColumnSummary() = default;
  ColumnSummary(int64_t most_values, int64_t most_bins);

  // Adds a cell of a column whose kind is not given, with no order for ambiguous dates.
  void Add(const Cell& cell, CellReader& reader) {
    Prepare(cell, std::nullopt, reader);
    AddPrepared(cell, /*count=*/1, /*is_list=*/false, reader, [] { return DayOrder::kUnknown; });
  }
  // Reads the cell for AddPrepared, and starts to fetch the memory that it will touch. `kind` is
  // the one that the job gives the column.
  void Prepare(const Cell& cell, std::optional<ColumnKind> kind, CellReader& reader) const;
  // Adds the cell that `reader` was prepared with. `order` is asked only for an ambiguous date.
  void AddPrepared(const Cell& cell, int64_t count, bool is_list, CellReader& reader,
                   absl::FunctionRef<DayOrder()> order);
  // Adds a cell of data.indices. Only its largest index counts, among the numbers.
  void AddIndices(const Cell& cell, int64_t count, CellReader& reader);
  void Merge(const ColumnSummary& other);

  int64_t CountOf(CellType type) const { return types[static_cast<size_t>(type)]; }
  // The cells that are neither empty nor a word for missing.
  int64_t filled() const;
  int64_t numeric() const;
  // The distinct cells, apart from fractions and missing ones.
  ValueCounts Categories() const;
  // The distinct items, if the cells are lists that `separators` part.
  ValueCounts Items(std::string_view separators) const;
  // The moments of the dates, and of the numbers that can stand for one.
  Bins Times() const;

  template <typename Archive>
  void Walk(Archive& archive) {
    archive.Plain(types);
    archive.Plain(lists);
    archive.Plain(ambiguous_dates);
    for (Histogram* histogram : {&numbers, &dates}) histogram->Walk(archive);
    for (ValueCounts* counts : {&missing, &wholes, &words, &joined, &items, &spaced_items})
      counts->Walk(archive);
  }

  // Indexed by CellType.
  std::array<int64_t, kCellTypes> types{};
  // The words that have a list's separator or brackets.
  int64_t lists = 0;
  // The dates whose order of day and month nothing settles.
  int64_t ambiguous_dates = 0;
  Histogram numbers;
  Histogram dates;
  ValueCounts missing;
  ValueCounts wholes;
  // The other cells: those without a list's separator, those with one, and the items of those.
  ValueCounts words;
  ValueCounts joined;
  ValueCounts items;
  // The items between spaces, only in a column that the job says has lists.
  ValueCounts spaced_items;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SCHEMA_COLUMN_SUMMARY_H_
