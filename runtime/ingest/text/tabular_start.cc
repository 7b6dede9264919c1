#include "runtime/ingest/text/tabular_start.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/match.h"
#include "runtime/ingest/numbers.h"
#include "runtime/ingest/text/csv_reader.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

constexpr size_t kMostRowsAboveHeader = 20;
constexpr size_t kRowsLookedAt = 64;
constexpr size_t kBytesLookedAt = size_t{4} << 20;

bool IsNumber(std::string_view cell) { return ParseNumber(cell, DecimalMark::kPoint).has_value(); }

// Under the wrong separator, or in a title, quotes need not make sense.
bool QuotesMakeSense(LineReader& lines, CsvReader& reader) {
  const LineReader::LookAhead ahead(lines);
  try {
    reader.ReadRow();
    return true;
  } catch (const FileError&) {
    return false;
  }
}

bool HasCommasOnlyInNumbers(const TabularStart& start) {
  return std::ranges::all_of(start.rows.back().cells, [](std::string_view cell) {
    return !absl::StrContains(cell, ',') || IsNumber(cell);
  });
}

// Counts the columns that hold only numbers, in the rows of full width below the first.
size_t CountColumnsOfNumbers(const TabularStart& start) {
  size_t count = 0;
  for (size_t i = 0; i < start.width; ++i) {
    int64_t numbers = 0;
    int64_t words = 0;
    for (const TabularStart::Row& row : std::span(start.rows).subspan(1)) {
      if (row.cells.size() == start.width && !IsMissing(row.cells[i]))
        ++(IsNumber(row.cells[i]) ? numbers : words);
    }
    count += numbers > 0 && words == 0 ? 1 : 0;
  }
  return count;
}

}  // namespace

TabularStart::TabularStart(LineReader& lines, char separator)
    : separator(separator), reader_version(lines.reader_version()) {
  const LineReader::LookAhead ahead(lines);
  CsvReader reader(lines, separator, /*width=*/0);
  std::map<size_t, int64_t> rows_by_width;
  std::map<std::reference_wrapper<const Names>, int64_t, std::less<Names>> first_lines;
  rows.reserve(kRowsLookedAt);
  while (rows.size() < kRowsLookedAt && !lines.AtEnd() &&
         ahead.bytes() < (rows.size() < 2 ? LineReader::kLongestLine : kBytesLookedAt)) {
    Row row{.first_line = lines.line_number() + 1};
    for (const auto cell : QuotesMakeSense(lines, reader) ? reader.ReadRow() : reader.ReadLine())
      row.cells.emplace_back(Trimmed(cell));
    row.last_line = lines.line_number();
    row.filled = row.cells.size() - std::ranges::count(row.cells, std::string_view());
    if (row.filled == 0) continue;
    Row& kept = rows.emplace_back(std::move(row));
    kept.first_equal_line = first_lines.emplace(kept.cells, kept.first_line).first->second;
    const size_t cells = kept.cells.size();
    if (cells > 1 && ++rows_by_width[cells] >= rows_of_width) {
      width = cells;
      rows_of_width = rows_by_width[cells];
    }
  }
}

std::span<const TabularStart::Row> TabularStart::top() const {
  return std::span(rows).first(std::min(rows.size(), kMostRowsAboveHeader + 1));
}

bool TabularStart::IsFull(const Row& row) const {
  // Some programs end each row with a separator, and not the header.
  const bool is_as_wide = row.cells.size() == width ||
                          (row.cells.size() + 1 == width && rows.back().cells.back().empty());
  return is_as_wide && 2 * row.filled > row.cells.size();
}

bool TabularStart::IsWordy(const Row& row) const {
  for (size_t i = 0; i < row.cells.size(); ++i) {
    if (!row.cells[i].empty() && (IsNumber(row.cells[i]) || RecursBelow(row, i))) return false;
  }
  return true;
}

bool TabularStart::RecursBelow(const Row& row, size_t column) const {
  return std::ranges::any_of(rows, [&](const Row& other) {
    return other.first_line > row.first_line && column < other.cells.size() &&
           other.cells[column] == row.cells[column] &&
           other.first_equal_line != row.first_equal_line;
  });
}

const TabularStart::Row* TabularStart::LikelyHeader(bool needs_numbers) const {
  const auto found = std::ranges::find_if(top(), [&](const Row& row) { return IsFull(row); });
  if (found == top().end()) return nullptr;
  const Row& row = *found;
  bool counts_from_zero = row.cells.size() > 2;  // As pandas names columns.
  bool has_numbers = false;
  bool heads_numbers = false;
  bool recurs = false;
  for (size_t i = 0; i < row.cells.size(); ++i) {
    counts_from_zero = counts_from_zero && row.cells[i] == absl::StrCat(i);
    if (row.cells[i].empty()) continue;
    recurs = recurs || RecursBelow(row, i);
    has_numbers = has_numbers || IsNumber(row.cells[i]);
    const auto is_number_there = [&](const Row& other) {
      return i < other.cells.size() && IsNumber(other.cells[i]);
    };
    heads_numbers =
        heads_numbers || (!IsNumber(row.cells[i]) && !IsMissing(row.cells[i], reader_version) &&
                          std::ssize(rows) - (found - top().begin()) > 1 &&
                          std::all_of(&row + 1, &rows.back() + 1, is_number_there));
  }
  const bool reads_like_names = heads_numbers || (!has_numbers && !needs_numbers);
  return counts_from_zero || (!recurs && reads_like_names) ? &row : nullptr;
}

const TabularStart::Row& TabularStart::FirstData() const {
  const auto is_title = [&](const Row& row) {
    if (width == 1 || row.cells[0].empty() || IsNumber(row.cells[0])) return false;
    // One empty cell is too little to go by.
    if (width == 2 && row.cells.size() == 2) return false;
    // The line may have been typed in, commas and all, or have come from one cell.
    return row.filled == 1 || (2 * row.cells.size() <= width && !RecursBelow(row, 0));
  };
  const auto found = std::ranges::find_if_not(top(), is_title);
  return found == top().end() ? rows.front() : *found;
}

std::vector<TabularStart> ReadStarts(LineReader& lines, std::string_view separators) {
  if (const LineReader::LookAhead ahead(lines); IsBinary(lines.Next().value_or("")))
    throw FileError(lines.Where(), kNotText);
  std::vector<TabularStart> starts;
  for (const char separator : separators) {
    if (starts.emplace_back(lines, separator).rows.empty()) return {};
  }
  return starts;
}

const TabularStart& MostEven(const std::vector<TabularStart>& starts) {
  // A separator that splits only a title is none.
  const auto evenness = [](const TabularStart& start) {
    return start.rows.back().cells.size() > 1 || start.rows_of_width > 2 ? start.rows_of_width : 0;
  };
  const TabularStart& first = *std::ranges::max_element(starts, {}, evenness);
  std::vector<const TabularStart*> tied;
  for (const TabularStart& start : starts) {
    if (evenness(start) == evenness(first)) tied.push_back(&start);
  }
  if (tied.size() == 1 || evenness(first) == 0) return first;
  for (const TabularStart* start : tied) {
    if (start->separator == '\t') return *start;
  }
  for (const TabularStart* start : tied) {
    const bool rivals_comma =
        tied.size() == 2 && std::ranges::count(tied, ',', &TabularStart::separator);
    if (rivals_comma && start->separator != ',' && HasCommasOnlyInNumbers(*start)) return *start;
  }
  throw BadInput("the separator may be ", Quoted({&tied[0]->separator, 1}), " or ",
                 Quoted({&tied[1]->separator, 1}), "; set data.separator");
}

bool IsSpaceSeparated(LineReader& lines) {
  constexpr size_t kFewestRows = 3;
  if (lines.reader_version() < 2) return false;
  TabularStart spaced(lines, ' ');
  const auto is_uneven = [&](const TabularStart::Row& row) {
    return row.cells.size() != spaced.width;
  };
  std::erase_if(spaced.rows, [&](const TabularStart::Row& row) {
    return row.cells[0].starts_with('#') && is_uneven(row);
  });
  if (spaced.width < 2 || spaced.rows.size() < kFewestRows ||
      std::ranges::any_of(spaced.rows, is_uneven))
    return false;
  const size_t numbers = CountColumnsOfNumbers(spaced);
  if (const Names& first = spaced.rows[0].cells; std::ranges::none_of(first, IsNumber)) {
    return numbers > 0 && std::ranges::none_of(first, [](std::string_view cell) {
             return cell.find_first_of(kUsualSeparators) != std::string_view::npos;
           });
  }
  return 2 * numbers > spaced.width &&
         std::ranges::all_of(ReadStarts(lines, kUsualSeparators), [&](const TabularStart& usual) {
           return CountColumnsOfNumbers(usual) < numbers;
         });
}

}  // namespace lockstep
