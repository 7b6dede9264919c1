#include "runtime/ingest/columns.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_join.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {

ColumnFinder::ColumnFinder(const Names& names) : names_(names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (IsUtf8(names[i])) by_folded_name_[FoldCase(Trimmed(names[i]))].push_back(i);
  }
}

std::optional<size_t> ColumnFinder::Find(const std::string& name) const {
  const auto entry = by_folded_name_.find(FoldCase(name));
  if (entry == by_folded_name_.end()) return std::nullopt;
  std::vector<size_t> found = entry->second;
  const auto is_inexact = [&](size_t i) { return Trimmed(names_[i]) != name; };
  if (!std::ranges::all_of(found, is_inexact)) std::erase_if(found, is_inexact);
  if (found.size() > 1)
    throw BadInput(found.size(), " columns are named ", Quoted(name), "; rename all but one");
  return found[0];
}

Positions FindColumns(const Names& names, const std::vector<Column>& columns) {
  const ColumnFinder finder(names);
  Positions positions;
  for (const Column& column : columns) positions.push_back(finder.Find(column.name));
  return positions;
}

const Column* FirstMissing(const std::vector<Column>& columns, const Positions& positions) {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].required && !positions[i].has_value()) return &columns[i];
  }
  return nullptr;
}

Error MissingColumn(const Names& names, const Column& column) {
  return BadInput("no column is named ", Quoted(column.name), ", as ", column.asked_by,
                  " asks; the columns are ", ListOf(names));
}

std::string ListOf(const Names& names) {
  constexpr size_t kMostListed = 30;
  Names quoted;
  for (size_t i = 0; i < std::min(names.size(), kMostListed); ++i)
    quoted.push_back(Quoted(names[i]));
  if (names.size() > kMostListed) quoted.emplace_back("...");
  return names.empty() ? "none" : absl::StrJoin(quoted, ", ");
}

Names NumberedNames(size_t count) {
  Names names;
  for (size_t number = 1; number <= count; ++number) names.push_back(absl::StrCat(number));
  return names;
}

}  // namespace lockstep
