#include "runtime/ingest/text/tabular_layout.h"

#include <algorithm>
#include <tuple>

#include "runtime/ingest/data_files.h"
#include "runtime/ingest/text/csv_reader.h"
#include "runtime/ingest/text/tabular_start.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

using StartRow = TabularStart::Row;

std::vector<TabularStart> StartsOf(LineReader& lines, const TabularOptions& options) {
  if (options.separator.has_value()) return ReadStarts(lines, {&*options.separator, 1});
  return ReadStarts(lines, options.format == TabularFormat::kTsv ? "\t,;|" : kUsualSeparators);
}

template <typename Action>
auto At(const LineReader& lines, const StartRow& row, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw FileError(lines.Where(row.first_line), error.what());
  }
}

void RequireReadable(const LineReader& lines, const StartRow& row) {
  At(lines, row, [&] {
    for (const std::string& cell : row.cells) RequireUtf8(cell);
    if (row.cells.size() > kMostColumns)
      throw BadInput("the table has more than the limit of ", kMostColumns, " columns");
  });
}

TabularLayout UnderHeader(const LineReader& lines, const TabularStart& start,
                          const StartRow& header) {
  RequireReadable(lines, header);
  return {start.separator, header.first_line, header.last_line, /*has_header=*/true, header.cells};
}

// The layout that the rows' shape suggests, when no column's name helps to find the header.
TabularLayout ByShape(const LineReader& lines, const std::vector<TabularStart>& starts,
                      const TabularOptions& options) {
  const std::optional<bool> has_header = options.header;
  const TabularStart& start = *At(lines, starts[0].rows[0], [&] { return &MostEven(starts); });
  const StartRow* header =
      has_header == false ? nullptr : start.LikelyHeader(options.expects_no_header);
  const StartRow& first = start.FirstData();
  if (header == nullptr && has_header == true) header = &first;
  if (header != nullptr) return UnderHeader(lines, start, *header);
  if (start.width > kMostColumns) RequireReadable(lines, first);
  // With no title, any empty rows at the top are the table's.
  const int64_t lines_before = &first == &start.rows.front() ? 0 : first.first_line - 1;
  return {start.separator, first.first_line, lines_before, /*has_header=*/false,
          NumberedNames(start.width)};
}

// `names` without the column that is not required, for a file that leaves out its label.
Names WithoutOptional(Names names, const std::vector<Column>& columns) {
  const auto optional = std::ranges::find(columns, false, &Column::required);
  if (optional == columns.end()) return names;
  if (const std::optional<size_t> place = FindColumns(names, {*optional})[0])
    names.erase(names.begin() + static_cast<ptrdiff_t>(*place));
  return names;
}

// The layout with `names` in place of its own. A column that is not required may be left out.
TabularLayout Renamed(const LineReader& lines, TabularLayout layout, Names names,
                      const std::vector<Column>& columns) {
  if (names.size() == layout.names.size() + 1) names = WithoutOptional(std::move(names), columns);
  if (names.size() != layout.names.size()) {
    throw FileError(lines.Where(layout.line), "the table has ", layout.names.size(),
                    " columns, and those expected are these ", names.size(), ": ", ListOf(names));
  }
  layout.names = std::move(names);
  return layout;
}

struct Candidate {
  const TabularStart* start;
  const StartRow* row;
  const Column* missing;
  int64_t matches;

  bool is_full_row() const { return row->cells.size() > 1 && row->filled == row->cells.size(); }
  auto merit() const {
    return std::tuple(missing == nullptr, matches, is_full_row(), -row->first_line,
                      row->cells.size());
  }
};

// The first row that has all of the columns, or else the one that comes nearest.
Candidate BestHeader(const LineReader& lines, const TabularStart& start,
                     const std::vector<Column>& columns) {
  std::vector<Candidate> above;
  for (const StartRow& row : start.top()) {
    const Positions positions = At(lines, row, [&] { return FindColumns(row.cells, columns); });
    const Candidate candidate{&start, &row, FirstMissing(columns, positions),
                              std::ranges::count_if(positions, &Positions::value_type::has_value)};
    // One matching cell may be data, if a row above has the shape of a header.
    const bool may_be_data =
        candidate.matches == 1 && std::ranges::any_of(above, [&](const Candidate& other) {
          return other.is_full_row() && other.row->cells.size() == row.cells.size();
        });
    if (may_be_data) break;
    if (candidate.missing == nullptr) return candidate;
    above.push_back(candidate);
  }
  return *std::ranges::max_element(above, {}, &Candidate::merit);
}

// Whether `header` has several of the columns, and one of them is not where `names` has it.
bool MovesAColumn(const Names& header, Names names, const std::vector<Column>& columns) {
  if (names.size() != header.size()) names = WithoutOptional(std::move(names), columns);
  const Positions found = FindColumns(header, columns);
  const Positions expected = FindColumns(names, columns);
  const auto agrees = [](const auto& place, const auto& other) { return !place || place == other; };
  return std::ranges::count_if(found, &Positions::value_type::has_value) > 1 &&
         !std::ranges::equal(found, expected, agrees);
}

// The fullest row in which one of `names` stands above other values.
std::optional<TabularLayout> ByLikelyName(const LineReader& lines,
                                          const std::vector<TabularStart>& starts,
                                          const Names& names) {
  Names folded;
  std::ranges::transform(names, std::back_inserter(folded), FoldCase);
  std::vector<std::pair<const TabularStart*, const StartRow*>> found;
  for (const TabularStart& start : starts) {
    for (const StartRow& row : start.top()) {
      for (size_t i = 0; i < row.cells.size() && row.filled > 1; ++i) {
        if (IsUtf8(row.cells[i]) && std::ranges::count(folded, FoldCase(row.cells[i])) > 0 &&
            !start.RecursBelow(row, i) && &row != &start.rows.back()) {
          found.emplace_back(&start, &row);
          break;
        }
      }
    }
  }
  // A name further down than a full row is data.
  std::erase_if(found, [](const auto& one) {
    const auto& [start, row] = one;
    return std::any_of(start->rows.data(), row,
                       [&](const StartRow& up) { return start->IsFull(up); }) &&
           !start->IsWordy(*row);
  });
  if (found.empty()) return std::nullopt;
  const auto [start, row] = *std::ranges::max_element(found, {}, [](const auto& one) {
    return std::pair(one.first->IsFull(*one.second), one.second->filled);
  });
  return UnderHeader(lines, *start, *row);
}

}  // namespace

std::optional<TabularFormat> FormatByExtension(const std::filesystem::path& path) {
  const std::string extension = ExtensionOf(path);
  if (extension == ".csv") return TabularFormat::kCsv;
  if (extension == ".tsv" || extension == ".tab") return TabularFormat::kTsv;
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json")
    return TabularFormat::kJsonLines;
  return std::nullopt;
}

std::optional<TabularLayout> FindLayout(LineReader& lines, const TabularOptions& options,
                                        const std::vector<Column>& columns) {
  const std::vector<TabularStart> starts = StartsOf(lines, options);
  if (starts.empty()) return std::nullopt;
  const auto by_position = [&] {
    const TabularLayout layout = ByShape(lines, starts, options);
    return options.names.empty() ? layout : Renamed(lines, layout, options.names, columns);
  };
  // Data could match numbers that stand for names.
  const bool is_numbered = options.names == NumberedNames(options.names.size());
  if (options.header == false || (options.by_position && is_numbered)) return by_position();

  std::vector<Candidate> candidates;
  candidates.reserve(starts.size());
  for (const TabularStart& start : starts) candidates.push_back(BestHeader(lines, start, columns));
  const Candidate& best = *std::ranges::max_element(candidates, {}, &Candidate::merit);
  if (best.missing == nullptr) return UnderHeader(lines, *best.start, *best.row);
  if (options.by_position ? !MovesAColumn(best.row->cells, options.names, columns)
                          : options.may_lack_header && best.matches == 0 &&
                                !ByShape(lines, starts, options).has_header)
    return by_position();
  RequireReadable(lines, *best.row);
  throw FileError(lines.Where(best.row->first_line),
                  MissingColumn(best.row->cells, *best.missing).what(),
                  best.matches == 0 ? ". If there is no header, set data.header = false" : "");
}

std::optional<TabularLayout> GuessLayout(LineReader& lines, const TabularOptions& options,
                                         const Names& likely_names) {
  std::vector<TabularStart> starts = StartsOf(lines, options);
  if (starts.empty()) return std::nullopt;
  if (!options.separator.has_value() && IsSpaceSeparated(lines)) starts = ReadStarts(lines, " ");
  std::optional<TabularLayout> layout;
  if (options.header != false) layout = ByLikelyName(lines, starts, likely_names);
  if (!layout.has_value()) layout = ByShape(lines, starts, options);
  return options.names.empty() ? layout : Renamed(lines, *layout, options.names, {});
}

}  // namespace lockstep
