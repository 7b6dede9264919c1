#include "runtime/ingest/tabular_recipe.h"

#include <fnmatch.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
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
std::vector<std::optional<ColumnKind>> ChosenKinds(const TabularSample& sample,
                                                   const ColumnChoices& choices) {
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
  add(choices.numeric, {choices.numbers, "data.numeric"});
  add(choices.ignored, {ColumnKind::kIgnored, "data.ignore"});

  std::vector<std::optional<ColumnKind>> kinds(names.size());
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

// Whether the name is like "id", "user_id" and "UserID".
bool NamesAnId(std::string_view name) {
  if (!absl::EndsWithIgnoreCase(name, "id")) return false;
  if (name.size() == 2) return true;
  const char before = name[name.size() - 3];
  return absl::StrContains("_- .", before) ||
         (absl::ascii_islower(before) && name[name.size() - 2] == 'I');
}

// Whether the name is like "C14", as click logs name their hidden categories.
bool NamesACode(std::string_view name) {
  return name.size() > 1 && name[0] == 'C' &&
         std::ranges::all_of(name.substr(1), absl::ascii_isdigit);
}

ColumnKind LikelyKind(const TabularSample& sample, size_t i, ColumnKind numbers) {
  const std::string name = FoldCase(sample.names[i]);
  const ColumnSample& column = sample.columns[i];
  const bool numbers_rows = name == "id" && column.Distinct() == column.size();
  if (IsUnnamed(sample, i) || numbers_rows) return ColumnKind::kIgnored;
  const bool holds_codes =
      NamesAnId(sample.names[i]) ||
      (numbers == ColumnKind::kBucketed && NamesACode(sample.names[i]) && !column.HasFractions());
  return column.IsNumeric() && !holds_codes ? numbers : ColumnKind::kCategorical;
}

// The edges of buckets: quantiles, or every value if there are few.
std::vector<double> EdgesOf(std::vector<double> numbers) {
  constexpr size_t kMostEdges = 32;
  constexpr size_t kFewestEdges = 8;
  constexpr size_t kRowsToABucket = 64;
  std::ranges::sort(numbers);
  std::vector<double> edges;
  std::ranges::unique_copy(numbers, std::back_inserter(edges));
  const size_t count = std::clamp(numbers.size() / kRowsToABucket, kFewestEdges, kMostEdges);
  if (edges.size() <= count) return edges;
  edges.clear();
  for (size_t i = 1; i <= count; ++i) {
    const double edge = numbers[numbers.size() * i / (count + 1)];
    if (edges.empty() || edges.back() != edge) edges.push_back(edge);
  }
  return edges;
}

bool CouldBeLabel(const ColumnSample& column, int64_t most_classes) {
  constexpr int64_t kMostGuessed = 100;
  const int64_t distinct = column.Distinct();
  return distinct >= 2 &&
         distinct <= std::min({most_classes, kMostGuessed, column.size() / 2 + 1}) &&
         column.missing() <= column.size() / 100 && !column.HasFractions();
}

}  // namespace

std::string_view NameOf(ColumnKind kind) {
  constexpr std::string_view kNames[] = {"categorical", "bucketed", "scaled", "label", "ignored"};
  return kNames[static_cast<int>(kind)];
}

Extremes ColumnRecipe::ExtremesOrEstimate() const {
  constexpr double kDeviations = 3;
  if (extremes.has_value()) return *extremes;
  if (!edges.empty()) return {edges.front(), edges.back()};
  return {mean - kDeviations * deviation, mean + kDeviations * deviation};
}

int64_t TabularRecipe::CountOf(ColumnKind kind) const {
  return std::ranges::count(columns, kind, &ColumnRecipe::kind);
}

std::string TabularRecipe::Summary() const {
  Names parts;
  for (const auto kind : {ColumnKind::kCategorical, ColumnKind::kBucketed, ColumnKind::kScaled}) {
    if (CountOf(kind) > 0) parts.push_back(absl::StrCat(CountOf(kind), " ", NameOf(kind)));
  }
  for (const auto kind : {ColumnKind::kLabel, ColumnKind::kIgnored}) {
    Names names;
    for (const ColumnRecipe& column : columns) {
      if (column.kind == kind) names.push_back(column.name);
    }
    if (!names.empty()) parts.push_back(absl::StrCat(NameOf(kind), " ", ListOf(names)));
  }
  return absl::StrJoin(parts, ", ");
}

std::string TabularRecipe::CacheKey() const {
  std::string text = absl::StrCat(has_header ? "header" : "", static_cast<int>(decimal));
  for (const ColumnRecipe& column : columns) {
    absl::StrAppend(&text, "\n", absl::CEscape(column.name), "\n", NameOf(column.kind));
    for (const double edge : column.edges) absl::StrAppendFormat(&text, " %a", edge);
    const std::optional<Extremes>& extremes = column.extremes;
    if (column.kind == ColumnKind::kBucketed && extremes.has_value())
      absl::StrAppendFormat(&text, " from %a to %a", extremes->least, extremes->most);
  }
  return text;
}

size_t FindLabel(const TabularSample& sample, const ColumnChoices& choices) {
  return AtHeader(sample, [&] {
    const Names& names = sample.names;
    const ColumnFinder finder(names);
    for (const std::string& name : choices.label ? Names{*choices.label} : UsualLabelNames()) {
      // Beside "x", "y" is a coordinate.
      if (!choices.label.has_value() && name == "y" && FindOne(finder, "x").has_value()) continue;
      if (const std::optional<size_t> found = FindOne(finder, name)) return *found;
    }
    if (choices.label.has_value() || names != NumberedNames(names.size()))
      throw MissingColumn(names, {choices.label.value_or("label"), "data.label_column"});
    const bool could_be_first = CouldBeLabel(sample.columns.front(), choices.most_classes);
    if (could_be_first != CouldBeLabel(sample.columns.back(), choices.most_classes))
      return could_be_first ? 0 : names.size() - 1;
    throw BadInput("the table has no header, and its rows do not show which of the ", names.size(),
                   " columns is the label; set data.label_column to its position, from 1");
  });
}

TabularRecipe MakeRecipe(const TabularSample& sample, const ColumnChoices& choices) {
  const Names& names = sample.names;
  const size_t label = FindLabel(sample, choices);
  const auto chosen = AtHeader(sample, [&] { return ChosenKinds(sample, choices); });
  TabularRecipe recipe{.has_header = sample.has_header};
  for (size_t i = 0; i < names.size(); ++i) {
    ColumnRecipe& column = recipe.columns.emplace_back(names[i]);
    column.kind = i == label ? ColumnKind::kLabel
                             : chosen[i].value_or(LikelyKind(sample, i, choices.numbers));
    if (const std::vector<double>& numbers = sample.columns[i].numbers();
        column.kind == ColumnKind::kBucketed && !numbers.empty()) {
      column.edges = EdgesOf(numbers);
      if (sample.reader_version >= 2)
        column.extremes = {std::ranges::min(numbers), std::ranges::max(numbers)};
    }
    const bool has_numbers =
        column.kind == ColumnKind::kBucketed || column.kind == ColumnKind::kScaled;
    if (has_numbers && recipe.decimal == DecimalMark::kUnknown)
      recipe.decimal = sample.columns[i].mark();
    if (!sample.is_named[i] && column.kind != ColumnKind::kIgnored) {
      throw BadInput(sample.where, ": column ", i + 1,
                     " has no name; give it one in the header, or name all with data.columns");
    }
  }
  if (recipe.CountOf(ColumnKind::kIgnored) + 1 == std::ssize(names))
    throw BadInput(sample.where, ": every column but the label is ignored");
  return recipe;
}

}  // namespace lockstep
