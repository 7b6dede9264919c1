#include "runtime/ingest/schema/schema.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {

int64_t ColumnSchema::CountValued() const {
  if (!is_feature() || !quantity.has_value()) return 0;
  return (quantity->deviation > 0 ? 1 : 0) + std::ssize(quantity->knots);
}

int64_t ColumnSchema::CountOneHot() const {
  if (!is_feature()) return 0;
  if (kind == ColumnKind::kIndices) return index_rows;
  // The first is for a missing value.
  int64_t count = 1 + categories.size();
  for (const CalendarPart part : calendar) count += kCalendarPartSizes[static_cast<int>(part)];
  return count;
}

std::string ColumnSchema::Views() const {
  std::string views(NameOf(kind));
  if (!is_feature()) return views;
  if (lists_numbers) views += ", categorical";
  if (!has_quantities() && quantity.has_value()) views += ", numeric";
  if (side == Side::kItem) views = "item: " + views;
  return categories.hashed > 0 ? views + ", hashed" : views;
}

int64_t Schema::CountFeatures() const {
  int64_t count = 0;
  const auto has_one_hot = [&](const ColumnSchema& column) {
    return !has_column_tables || column.has_ids();
  };
  for (const ColumnSchema& column : columns)
    count += column.CountValued() + (has_one_hot(column) ? column.CountOneHot() : 0);
  for (const auto& [column, categories] : additions)
    count += has_one_hot(columns[column]) ? categories.size() : 0;
  return count;
}

std::string Schema::Summary() const {
  Names parts;
  for (size_t number = 0; number < std::size(kColumnKindNames); ++number) {
    const auto kind = static_cast<ColumnKind>(number);
    Names names;
    for (const ColumnSchema& column : columns) {
      if (column.kind == kind) names.push_back(column.name);
    }
    if (names.empty()) continue;
    parts.push_back(kind < ColumnKind::kLabel ? absl::StrCat(names.size(), " ", NameOf(kind))
                                              : absl::StrCat(NameOf(kind), " ", ListOf(names)));
  }
  return absl::StrJoin(parts, ", ");
}

std::string Schema::Guesses() const {
  constexpr int kMostExplained = 5;
  std::string lines = absl::StrCat("columns: ", Summary());
  for (int explained = 0; const ColumnSchema& column : columns) {
    if (column.why_ignored.empty() || ++explained > kMostExplained) continue;
    absl::StrAppend(&lines, "\nnote: ignored the column ", Quoted(column.name), ", since ",
                    column.why_ignored, "; data.categorical or data.numeric would keep it");
  }
  return lines;
}

}  // namespace lockstep
