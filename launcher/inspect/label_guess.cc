#include "launcher/inspect/label_guess.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "runtime/ingest/schema/fit_schema.h"

namespace lockstep {
namespace {

bool NamesAQuantity(std::string_view name) {
  return HasWord(name, {"rating", "stars", "score", "price", "sales", "revenue", "cost", "count",
                        "quality", "duration", "amount", "age", "salary", "charges"});
}

bool NamesAnOutcome(std::string_view name) {
  return HasWord(name, {"label", "target", "outcome", "churn", "churned", "survived", "fraud",
                        "diagnosis", "converted", "conversion", "rating", "stars", "species",
                        "sentiment", "clicked", "purchased", "attrition", "exited"});
}

int64_t CountDistinct(const ColumnSummary& column) {
  const bool has_fractions = column.CountOf(CellType::kFraction) > 0;
  return has_fractions ? std::ssize(column.numbers.Sorted()) + column.words.distinct()
                       : column.Categories().distinct();
}

bool CouldBeLabel(const std::string& name, const ColumnSummary& column, int64_t rows) {
  const int64_t distinct = CountDistinct(column);
  // A column with empty cells is more likely a note.
  if (distinct < 2 || 100 * column.CountOf(CellType::kEmpty) > rows || NamesAnId(name))
    return false;
  const ColumnKind kind = LikelyKind(column);
  if (kind == ColumnKind::kNumeric) return !NumbersRows(column, rows);
  return kind == ColumnKind::kCategorical && distinct <= std::max<int64_t>(rows / 2, 2);
}

}  // namespace

bool HasWord(std::string_view name, std::initializer_list<std::string_view> words) {
  std::string spaced;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && absl::ascii_islower(name[i - 1]) && absl::ascii_isupper(name[i])) spaced += ' ';
    spaced += absl::ascii_isalpha(name[i]) ? absl::ascii_tolower(name[i]) : ' ';
  }
  const std::vector<std::string_view> parts = absl::StrSplit(spaced, ' ');
  return std::ranges::find_first_of(parts, words) != parts.end();
}

LabelGuess GuessLabel(const TabularSample& sample, const TableSummary& summary,
                      std::optional<size_t> text) {
  for (const int64_t most_classes : {int64_t{2}, INT64_MAX}) {
    try {
      return {FindLabel(sample, {.most_classes = most_classes})};
    } catch (const Error&) {
      // Training would refuse to guess, and the rules below go further.
      continue;
    }
  }
  const size_t last = sample.names.size() - 1;
  const auto merit = [&](size_t i) {
    const bool is_binary = CountDistinct(summary.columns[i]) == 2;
    if (NamesAnOutcome(sample.names[i])) return 5;
    if (is_binary && i == last) return 4;
    if (HasWord(sample.names[i], {"price", "sales", "score", "class", "category"})) return 3;
    return is_binary && i == 0 ? 2 : i == last ? 1 : 0;
  };
  std::vector<std::pair<int, size_t>> ranked;
  for (size_t i = 0; i <= last; ++i) {
    if (i != text && CouldBeLabel(sample.names[i], summary.columns[i], summary.rows))
      ranked.emplace_back(merit(i), i);
  }
  const auto is_binary = [&](const auto& one) {
    return CountDistinct(summary.columns[one.second]) == 2;
  };
  if (const auto binary = std::ranges::find_if(ranked, is_binary);
      std::ranges::count_if(ranked, is_binary) == 1)
    binary->first = std::max(binary->first, 1);
  std::ranges::sort(ranked, std::greater<>());
  Names names;
  for (const auto& [unused, i] : ranked) names.push_back(sample.names[i]);
  if (ranked.empty() || (ranked.size() > 1 && ranked[0].first == 0)) {
    throw BadInput(sample.where, ": no column stands out as the label; choose one of ",
                   ListOf(names.empty() ? sample.names : names),
                   " with --set data.label_column=NAME. For pairs of a user and an item, which "
                   "need no label, use --set model.kind=two_tower");
  }
  return {ranked[0].second, {names.begin() + 1, names.end()}};
}

int64_t GuessClasses(const std::string& name, const ColumnSummary& labels) {
  constexpr int64_t kFewClasses = 10;
  constexpr int64_t kMostNumberedClasses = 26;
  const int64_t distinct = CountDistinct(labels);
  if (distinct <= 2 || labels.numeric() < labels.filled() * 9 / 10)
    return std::max<int64_t>(distinct, 2);
  if (labels.CountOf(CellType::kFraction) > 0 || NamesAQuantity(name)) return 0;
  if (distinct > kFewClasses && labels.wholes.UniqueShare() > 0.25) return 0;
  if (distinct <= kFewClasses || HasWord(name, {"class", "category", "type"})) return distinct;
  // Classes are numbered from 0 or 1 with no gaps, and unlike counts are of about the same size.
  const Bins bins = labels.numbers.Sorted();
  const bool is_numbered =
      bins.front().least >= 0 && bins.back().most <= static_cast<double>(distinct);
  const bool is_even =
      5 * distinct * std::ranges::min(bins, {}, &Bin::count).count > labels.filled();
  const bool may_be_many = name.empty() || HasWord(name, {"label", "labels"});
  return is_numbered && is_even && (may_be_many || distinct <= kMostNumberedClasses) ? distinct : 0;
}

}  // namespace lockstep
