#include "runtime/ingest/schema/column_summary.h"

#include <algorithm>
#include <numeric>

namespace lockstep {

ColumnSummary::ColumnSummary(int64_t most_values, int64_t most_bins)
    : numbers(most_bins),
      dates(most_bins),
      missing(most_values),
      wholes(most_values),
      words(most_values),
      joined(most_values),
      items(most_values),
      spaced_items(most_values) {}

void ColumnSummary::Prepare(const Cell& cell, std::optional<ColumnKind> kind,
                            CellReader& reader) const {
  const TypedCell& typed = kind == ColumnKind::kCategorical
                               ? reader.ReadAsWritten(cell)
                               : reader.Read(cell, /*reads_dates=*/kind != ColumnKind::kList);
  if (typed.type == CellType::kWord) words.Prefetch(typed.category);
  if (typed.type == CellType::kWhole) wholes.Prefetch(typed.category);
  if (typed.type == CellType::kWhole || typed.type == CellType::kFraction)
    numbers.Prefetch(typed.number);
}

void ColumnSummary::AddPrepared(const Cell& cell, int64_t count, bool is_list, CellReader& reader,
                                absl::FunctionRef<DayOrder()> order) {
  const TypedCell& typed = reader.last();
  types[static_cast<size_t>(typed.type)] += count;
  switch (typed.type) {
    case CellType::kEmpty:
    case CellType::kInfinity:
      return;
    case CellType::kMissing:
      return missing.Add(typed.category, count);
    case CellType::kWhole:
      wholes.Add(typed.category, count);
      [[fallthrough]];
    case CellType::kFraction:
      numbers.Add(typed.number, count);
      break;
    case CellType::kDate: {
      const DayOrder known = typed.date.is_ambiguous() ? order() : DayOrder::kDayFirst;
      ambiguous_dates += known == DayOrder::kUnknown ? count : 0;
      dates.Add(typed.date.In(known), count);
      return words.Add(typed.category, count);
    }
    case CellType::kDoubtful:
    case CellType::kWord:
      (typed.has_separator ? joined : words).Add(typed.category, count);
      lists += typed.has_separator && typed.type == CellType::kWord ? count : 0;
      break;
  }
  if (!typed.has_separator && !is_list) return;
  std::string buffer;
  const std::string_view text = Trimmed(TextOf(cell, buffer));
  if (typed.has_separator || typed.type == CellType::kFraction)
    reader.ForEachItem(text, kListSeparators,
                       [&](const Category& item) { items.Add(item, count); });
  if (is_list)
    reader.ForEachItem(text, " ", [&](const Category& item) { spaced_items.Add(item, count); });
}

void ColumnSummary::AddIndices(const Cell& cell, int64_t count, CellReader& reader) {
  int64_t largest = -1;
  reader.ForEachIndex(
      cell, [&](int64_t index, std::string_view /*text*/) { largest = std::max(largest, index); });
  types[static_cast<size_t>(largest < 0 ? CellType::kEmpty : CellType::kWhole)] += count;
  if (largest >= 0) numbers.Add(static_cast<double>(largest), count);
}

void ColumnSummary::Merge(const ColumnSummary& other) {
  std::ranges::transform(types, other.types, types.begin(), std::plus<>());
  lists += other.lists;
  ambiguous_dates += other.ambiguous_dates;
  numbers.Merge(other.numbers);
  dates.Merge(other.dates);
  for (const auto counts :
       {&ColumnSummary::missing, &ColumnSummary::wholes, &ColumnSummary::words,
        &ColumnSummary::joined, &ColumnSummary::items, &ColumnSummary::spaced_items})
    (this->*counts).Merge(other.*counts);
}

int64_t ColumnSummary::filled() const {
  return std::reduce(types.begin(), types.end()) - CountOf(CellType::kEmpty) -
         CountOf(CellType::kMissing);
}

int64_t ColumnSummary::numeric() const {
  return CountOf(CellType::kWhole) + CountOf(CellType::kFraction) + CountOf(CellType::kInfinity) +
         CountOf(CellType::kDoubtful);
}

ValueCounts ColumnSummary::Categories() const {
  ValueCounts all = words;
  all.Merge(wholes);
  all.Merge(joined);
  return all;
}

ValueCounts ColumnSummary::Items(std::string_view separators) const {
  if (separators != kListSeparators) return spaced_items;
  ValueCounts all = items;
  all.Merge(wholes);
  all.Merge(words);
  return all;
}

Bins ColumnSummary::Times() const {
  Bins times = dates.Sorted();
  for (const Bin& bin : numbers.Sorted()) {
    const std::optional<double> least = TimeOfNumber(bin.least);
    const std::optional<double> most = TimeOfNumber(bin.most);
    if (least.has_value() && most.has_value()) times.push_back({*least, *most, bin.count});
  }
  std::ranges::stable_sort(times, {}, &Bin::least);
  return times;
}

}  // namespace lockstep
