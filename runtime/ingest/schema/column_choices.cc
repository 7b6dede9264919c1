#include "runtime/ingest/schema/column_choices.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

template <typename Action>
auto AtHeader(const TabularSample& sample, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw BadInput(sample.where, ": ", error.what());
  }
}

// Finds a column by its name, or else by its position from 1.
std::optional<size_t> FindOne(const ColumnFinder& finder, std::string_view text) {
  const std::optional<size_t> named = finder.Find(std::string(Trimmed(text)));
  size_t number = 0;
  if (named.has_value() || !absl::SimpleAtoi(text, &number)) return named;
  return number >= 1 && number <= finder.names().size() ? std::optional(number - 1) : std::nullopt;
}

std::vector<size_t> FindSeveral(const ColumnFinder& finder, const std::string& pattern) {
  std::vector<size_t> found;
  if (const size_t dots = pattern.find(".."); dots != std::string::npos) {
    const std::optional<size_t> first = FindOne(finder, pattern.substr(0, dots));
    const std::optional<size_t> last = FindOne(finder, pattern.substr(dots + 2));
    for (size_t i = first.value_or(0); first && last && i <= *last; ++i) found.push_back(i);
    return found;
  }
  const std::string folded = FoldCase(pattern);
  for (size_t i = 0; i < finder.names().size(); ++i) {
    if (fnmatch(folded.c_str(), FoldCase(finder.names()[i]).c_str(), 0) == 0) found.push_back(i);
  }
  return found;
}

// pandas writes its index with no name, and calls it "Unnamed: 0" once it has read that back.
bool IsUnnamed(const TabularSample& sample, size_t i) {
  return !sample.is_named[i] || FoldCase(sample.names[i]).starts_with("unnamed: ");
}

// A column's own name or position counts for more than a glob or a range.
ChosenKinds KindsInLists(const TabularSample& sample, const ColumnChoices& choices) {
  const Names& names = sample.names;
  const ColumnFinder finder(names);
  struct Claim {
    ColumnKind kind;
    const char* key;
  };
  std::vector<std::vector<Claim>> direct(names.size());
  std::vector<std::vector<Claim>> by_pattern(names.size());
  const auto add = [&](const Names& items, Claim claim) {
    for (const std::string& item : items) {
      const std::optional<size_t> one = FindOne(finder, item);
      const std::vector<size_t> found = one ? std::vector{*one} : FindSeveral(finder, item);
      if (found.empty()) throw MissingColumn(names, {item, claim.key});
      const bool takes_unnamed =
          one || sample.reader_version < 2 || absl::StartsWithIgnoreCase(item, "unnamed");
      for (const size_t i : found) {
        if (takes_unnamed || !IsUnnamed(sample, i)) (one ? direct : by_pattern)[i].push_back(claim);
      }
    }
  };
  add(choices.categorical, {ColumnKind::kCategorical, "data.categorical"});
  add(choices.numeric, {ColumnKind::kNumeric, "data.numeric"});
  add(choices.lists, {ColumnKind::kList, "data.lists"});
  add(choices.dates, {ColumnKind::kDate, "data.dates"});
  add(choices.indices, {ColumnKind::kIndices, "data.indices"});
  add(choices.ignored, {ColumnKind::kIgnored, "data.ignore"});

  ChosenKinds kinds(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const std::vector<Claim>& claims = direct[i].empty() ? by_pattern[i] : direct[i];
    if (claims.empty()) continue;
    if (claims.front().kind != claims.back().kind) {
      throw BadInput("the column ", Quoted(names[i]), " is in both ", claims.front().key, " and ",
                     claims.back().key);
    }
    kinds[i] = claims.front().kind;
  }
  return kinds;
}

Error NoName(const TabularSample& sample, size_t i) {
  return BadInput(sample.where, ": column ", i + 1,
                  " has no name; give it one in the header, or name all with data.columns");
}

bool CouldBeLabel(const ColumnSample& column, int64_t most_classes) {
  constexpr int64_t kMostGuessed = 100;
  const int64_t distinct = column.Distinct();
  return distinct >= 2 &&
         distinct <= std::min({most_classes, kMostGuessed, column.size() / 2 + 1}) &&
         column.missing() <= column.size() / 100 && !column.HasFractions();
}

}  // namespace

ChosenKinds ChooseKinds(const TabularSample& sample, const ColumnChoices& choices) {
  ChosenKinds kinds = AtHeader(sample, [&] { return KindsInLists(sample, choices); });
  for (size_t i = 0; i < kinds.size(); ++i) {
    if (!kinds[i].has_value() && IsUnnamed(sample, i)) kinds[i] = ColumnKind::kIgnored;
    if (!sample.is_named[i] && kinds[i] != ColumnKind::kIgnored) throw NoName(sample, i);
  }
  if (choices.weight.has_value())
    kinds[FindChosenColumn(sample, *choices.weight, "data.weight_column")] = ColumnKind::kWeight;
  return kinds;
}

size_t FindChosenColumn(const TabularSample& sample, const std::string& name, const char* key) {
  const size_t position = AtHeader(sample, [&] {
    const std::optional<size_t> found = FindOne(ColumnFinder(sample.names), name);
    if (!found.has_value()) throw MissingColumn(sample.names, {name, key});
    return *found;
  });
  if (!sample.is_named[position]) throw NoName(sample, position);
  return position;
}

std::vector<size_t> FindChosenColumns(const TabularSample& sample, const Names& items,
                                      const char* key) {
  const ColumnFinder finder(sample.names);
  std::vector<size_t> positions;
  std::vector<bool> is_taken(sample.names.size());
  for (const std::string& item : items) {
    const std::optional<size_t> one = AtHeader(sample, [&] { return FindOne(finder, item); });
    const std::vector<size_t> found = one ? std::vector{*one} : FindSeveral(finder, item);
    if (found.empty())
      throw BadInput(sample.where, ": ", MissingColumn(sample.names, {item, key}).what());
    for (const size_t i : found) {
      if (is_taken[i] || (!one && IsUnnamed(sample, i))) continue;
      is_taken[i] = true;
      positions.push_back(i);
    }
  }
  return positions;
}

size_t FindLabel(const TabularSample& sample, const ColumnChoices& choices) {
  if (choices.label.has_value())
    return FindChosenColumn(sample, *choices.label, "data.label_column");
  return AtHeader(sample, [&] {
    const Names& names = sample.names;
    const ColumnFinder finder(names);
    for (const std::string& name : UsualLabelNames()) {
      // Beside "x", "y" is a coordinate.
      if (name == "y" && FindOne(finder, "x").has_value()) continue;
      if (const std::optional<size_t> found = FindOne(finder, name)) return *found;
    }
    if (names != NumberedNames(names.size()))
      throw MissingColumn(names, {"label", "data.label_column"});
    const bool could_be_first = CouldBeLabel(sample.columns.front(), choices.most_classes);
    if (could_be_first != CouldBeLabel(sample.columns.back(), choices.most_classes))
      return could_be_first ? 0 : names.size() - 1;
    throw BadInput("the table has no header, and its rows do not show which of the ", names.size(),
                   " columns is the label; set data.label_column to its position, from 1");
  });
}

}  // namespace lockstep
