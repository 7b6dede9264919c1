#include "runtime/ingest/labels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

bool IsNumber(const std::string& name) {
  const std::optional<double> number = ParsePlainNumber(name);
  return number.has_value() && NameOfNumber(*number) == name;
}

bool IsBefore(const std::string& a, const std::string& b, bool as_numbers) {
  return as_numbers ? ParsePlainNumber(a) < ParsePlainNumber(b) : a < b;
}

}  // namespace

std::string LabelRule::Recipe() const {
  std::string recipe = absl::StrFormat("labels %d %a", static_cast<int>(kind), offset);
  for (const std::string& name : known) absl::StrAppend(&recipe, "\n", absl::CEscape(name));
  return recipe;
}

LabelReader::LabelReader(LabelRule rule) : rule_(std::move(rule)) {
  // An encoder is copied for each call that scores rows in memory, however many classes there are.
  if (rule_.kind == LabelKind::kIgnored) rule_.known.clear();
  for (const std::string& name : rule_.known) by_spelling_.emplace(name, by_spelling_.size());
}

int32_t LabelReader::Read(const Cell& cell, DecimalMark mark, bool keeps_zeros, RowBuilder& rows) {
  if (rule_.kind == LabelKind::kIgnored) return 0;
  const auto bits_of = [&](double value) {
    return std::bit_cast<int32_t>(rule_.encode ? rule_.encode(value)
                                               : static_cast<float>(value - rule_.offset));
  };
  if (!std::holds_alternative<std::string_view>(cell)) {
    const std::optional<double> value = FiniteValueOf(cell);
    if (value.has_value() && rule_.kind == LabelKind::kValue) return bits_of(*value);
    mark = DecimalMark::kPoint;
  }
  const std::string_view text = Trimmed(TextOf(cell, buffer_));
  if (text.empty())
    throw BadInput("the row has no ", rule_.kind == LabelKind::kItem ? "item" : "label",
                   "; data.skip_bad_rows = true leaves such rows out");
  if (rule_.kind == LabelKind::kValue) {
    const std::optional<double> value = ParseNumber(text, mark);
    if (!value.has_value()) throw BadInput("the label ", Quoted(text), " is not a finite number");
    return bits_of(*value);
  }
  std::string spelling(text);
  if (const auto found = by_spelling_.find(spelling); found != by_spelling_.end())
    return found->second;
  const bool is_code = keeps_zeros && rule_.known.empty() && text.starts_with('0') &&
                       text.find_first_not_of("0123456789") == std::string_view::npos;
  const int32_t number =
      NumberOf(rule_.kind == LabelKind::kClass && !is_code ? NameOfClass(text, mark)
               : rule_.kind == LabelKind::kItem            ? rule_.name_of_item(text)
                                                           : ComposeAccents(text),
               rows);
  by_spelling_.emplace(std::move(spelling), number);
  return number;
}

int32_t LabelReader::NumberOf(const std::string& name, RowBuilder& rows) const {
  const std::vector<std::string>& known = rule_.known;
  if (known.empty()) return rows.NumberOfLabel(name);
  if (const auto found = by_spelling_.find(name); found != by_spelling_.end()) return found->second;
  if (rule_.kind == LabelKind::kItem) return static_cast<int32_t>(known.size());
  if (known.size() == 2) {
    throw BadInput("the label ", ShowLabel(name), " is neither of the model's, ",
                   ShowLabel(known[0]), " and ", ShowLabel(known[1]), rule_.advice);
  }
  throw BadInput("the label ", ShowLabel(name), " is not among the ", known.size(),
                 " that the model is trained on", rule_.advice);
}

std::string NameOfClass(std::string_view text, DecimalMark mark) {
  const bool is_bare = text.find_first_not_of("0123456789+-.,eE") == std::string_view::npos;
  const std::optional<double> number = is_bare ? ParseNumber(text, mark) : std::nullopt;
  // A whole number of 2^53 or more is an id, whose last digits a number would lose.
  return number.has_value() && std::abs(*number) < 0x1p53 ? NameOfNumber(*number)
                                                          : ComposeAccents(text);
}

bool AreNumbers(const std::vector<std::string>& names) {
  return std::ranges::all_of(names, IsNumber);
}

void SortNames(std::vector<std::string>& names) {
  std::vector<std::pair<double, std::string>> keyed;
  const bool as_numbers = AreNumbers(names);
  keyed.reserve(names.size());
  for (std::string& name : names)
    keyed.emplace_back(as_numbers ? ParsePlainNumber(name).value_or(0) : 0, "").second =
        std::move(name);
  std::ranges::sort(keyed);
  for (size_t i = 0; i < names.size(); ++i) names[i] = std::move(keyed[i].second);
}

bool AreInOrder(const std::vector<std::string>& names) {
  const bool as_numbers = AreNumbers(names);
  return std::ranges::adjacent_find(names, [&](const std::string& a, const std::string& b) {
           return !IsBefore(a, b, as_numbers);
         }) == names.end();
}

void RequireNoMissingLabel(const DataFiles& files, const RowSummary& summary) {
  const auto is_no_number = [](const RowSummary::Label& label) { return !IsNumber(label.name); };
  const auto odd = std::ranges::find_if(summary.labels, is_no_number);
  if (summary.labels.size() < 3 || odd == summary.labels.end() ||
      !IsMissing(odd->name, files.reader_version()) ||
      std::any_of(odd + 1, summary.labels.end(), is_no_number))
    return;
  throw BadInput(files.Where(odd->first_seen), ": the label ", Quoted(odd->name),
                 " stands for a missing one, since the others are numbers. Remove such rows, or "
                 "empty their labels and set data.skip_bad_rows");
}

void RequireFewLabels(const DataFiles& files, const RowSummary& summary) {
  if (std::ssize(summary.labels) <= kMostLabels) return;
  throw BadInput(files.Where(summary.labels[kMostLabels].first_seen),
                 ": there are more different labels than the limit of ", kMostLabels,
                 "; is data.label_column right?");
}

Numbering FitLabels(const DataFiles& files, const RowSummary& summary, LabelKind kind,
                    std::vector<std::string>& names) {
  if (!names.empty()) return {std::ssize(names)};
  RequireNoMissingLabel(files, summary);
  std::vector<std::string> seen;
  seen.reserve(summary.labels.size());
  for (const RowSummary::Label& label : summary.labels) seen.push_back(label.name);
  if (seen.size() < 2) {
    throw BadInput(files.Names(), ": every row has the label ", ShowLabel(seen.at(0)),
                   ", and classification needs two");
  }
  std::vector<int32_t> order(seen.size());
  std::iota(order.begin(), order.end(), 0);
  const bool as_numbers = kind == LabelKind::kClass && AreNumbers(seen);
  std::ranges::sort(order,
                    [&](int32_t a, int32_t b) { return IsBefore(seen[a], seen[b], as_numbers); });
  Numbering numbering{std::ssize(seen), std::vector<int32_t>(seen.size())};
  for (const int32_t old_number : order) {
    numbering.renumbered[old_number] = static_cast<int32_t>(names.size());
    names.push_back(seen[old_number]);
  }
  return numbering;
}

std::string ShowLabel(const std::string& name) { return IsNumber(name) ? name : Quoted(name); }

}  // namespace lockstep
