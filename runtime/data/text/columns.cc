#include "runtime/data/text/columns.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "absl/strings/str_join.h"
#include "runtime/data/text/csv_reader.h"
#include "runtime/data/text/tokens.h"

namespace lockstep {

Positions FindColumns(const Names& names, const std::vector<Column>& columns) {
  std::multimap<std::string, size_t> by_folded_name;
  for (size_t i = 0; i < names.size(); ++i) {
    if (IsUtf8(names[i])) by_folded_name.emplace(FoldCase(Trimmed(names[i])), i);
  }
  Positions positions;
  for (const Column& column : columns) {
    std::vector<size_t> found;
    for (auto [at, end] = by_folded_name.equal_range(FoldCase(column.name)); at != end; ++at)
      found.push_back(at->second);
    const auto is_inexact = [&](size_t i) { return Trimmed(names[i]) != column.name; };
    if (!std::ranges::all_of(found, is_inexact)) std::erase_if(found, is_inexact);
    if (found.size() > 1)
      throw BadInput(found.size(), " columns are named ", Quoted(column.name),
                     "; rename all but one");
    positions.push_back(found.empty() ? std::nullopt : std::optional(found[0]));
  }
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
