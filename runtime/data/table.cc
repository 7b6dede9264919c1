#include "runtime/data/table.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "nlohmann/json.hpp"
#include "ops/engine/error.h"
#include "runtime/data/csv_reader.h"
#include "runtime/data/line_reader.h"
#include "runtime/data/tokens.h"

namespace lockstep {
namespace {

using Names = std::vector<std::string>;

// A title or notes may stand above the header, on this many lines at most.
constexpr int kMostLinesAboveHeader = 20;

std::optional<size_t> FindColumn(const Names& names, const Column& column) {
  for (const bool exact : {true, false}) {
    const auto matches = [&](std::string_view name) {
      name = absl::StripAsciiWhitespace(name);
      return exact ? name == column.name : FoldCase(name) == FoldCase(column.name);
    };
    const auto count = std::ranges::count_if(names, matches);
    if (count > 1)
      throw BadInput(count, " columns are named ", Quoted(column.name), "; rename all but one");
    if (count == 1) return std::ranges::find_if(names, matches) - names.begin();
  }
  return std::nullopt;
}

Error MissingColumn(const Names& names, const Column& column) {
  constexpr size_t kMostListed = 30;
  Names quoted;
  for (size_t i = 0; i < std::min(names.size(), kMostListed); ++i)
    quoted.push_back(Quoted(names[i]));
  return BadInput("no column is named ", Quoted(column.name), ", as ", column.key,
                  " asks; the columns are ", names.empty() ? "none" : absl::StrJoin(quoted, ", "),
                  names.size() > kMostListed ? ", ..." : "");
}

struct Header {
  std::string where;
  char separator;
  Names names;
  std::vector<std::optional<size_t>> positions;

  int64_t matches() const {
    return std::ranges::count_if(positions, &std::optional<size_t>::has_value);
  }
  bool is_full_row() const { return names.size() > 1 && std::ranges::count(names, "") == 0; }
};

// The current line, split by the separator that finds most of the columns, or else most cells.
Header AsHeader(CsvReader& reader, std::string_view separators,
                const std::vector<Column>& columns) {
  std::vector<Header> readings;
  for (const char separator : separators) {
    Header& header = readings.emplace_back(reader.Where(), separator, reader.SplitLine(separator));
    for (const Column& column : columns)
      header.positions.push_back(FindColumn(header.names, column));
  }
  return *std::ranges::max_element(readings, {}, [](const Header& header) {
    return std::pair(header.matches(), header.names.size());
  });
}

const Column* FirstMissing(const Header& header, const std::vector<Column>& columns) {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].required && !header.positions[i].has_value()) return &columns[i];
  }
  return nullptr;
}

// Empty for a file with no lines. `where` is kept at the line that an error is about.
std::optional<Header> FindHeader(CsvReader& reader, std::string_view separators,
                                 const std::vector<Column>& columns, std::string& where) {
  std::vector<Header> above;
  while (std::ssize(above) <= kMostLinesAboveHeader && reader.NextLine(separators)) {
    where = reader.Where();
    Header header = AsHeader(reader, separators, columns);
    // One matching cell may be data, if a line above has the shape of a header.
    const bool may_be_data =
        header.matches() == 1 && std::ranges::any_of(above, [&](const Header& line) {
          return line.is_full_row() && line.names.size() == header.names.size();
        });
    if (FirstMissing(header, columns) == nullptr && !may_be_data) return header;
    if (may_be_data) break;
    above.push_back(header);
  }
  if (above.empty()) return std::nullopt;
  const Header& likeliest = *std::ranges::max_element(
      above, {}, [](const Header& line) { return std::pair(line.matches(), line.is_full_row()); });
  where = likeliest.where;
  throw MissingColumn(likeliest.names, *FirstMissing(likeliest, columns));
}

Names CellsOf(const Names& row, const Header& header, const std::vector<Column>& columns) {
  const size_t width = header.names.size();
  const auto wrong_width = [&](std::string_view advice) {
    return BadInput("the row has ", row.size(), row.size() == 1 ? " cell" : " cells",
                    " and the header has ", width, advice);
  };
  for (size_t i = width; i < row.size(); ++i) {
    if (!row[i].empty()) throw wrong_width("; put text that holds the separator in double quotes");
  }
  Names cells(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    const size_t position = header.positions[i].value_or(row.size());
    if (position < row.size()) {
      cells[i] = row[position];
    } else if (columns[i].required) {
      throw wrong_width("; put text that holds a line break in double quotes");
    }
  }
  return cells;
}

void ReadSeparated(LineReader& lines, std::string_view separators,
                   const std::vector<Column>& columns, const RowVisitor& visit,
                   std::string& where) {
  CsvReader reader(lines);
  const std::optional<Header> header = FindHeader(reader, separators, columns, where);
  while (header.has_value() && reader.NextLine({&header->separator, 1})) {
    where = reader.Where();
    // With one column, an empty text and an empty row look the same. Later rows keep their places.
    for (int64_t i = 0; header->names.size() == 1 && i < reader.skipped_lines(); ++i)
      visit(Names(columns.size()));
    const Names row = reader.ReadRow(header->separator, header->names.size());
    // Files that were concatenated repeat their header.
    if (row != header->names || row.size() == 1) visit(CellsOf(row, *header, columns));
  }
}

Names CellsOfObject(std::string_view line, const std::vector<Column>& columns) {
  using Json = nlohmann::json;
  Json object;
  try {
    object = Json::parse(line);
  } catch (const Json::parse_error& error) {
    throw BadInput("not valid JSON at byte ", error.byte,
                   " of the line; JSON Lines has one whole object on each line");
  } catch (const Json::exception& error) {
    throw BadInput("not valid JSON: ", error.what());
  }
  if (!object.is_object())
    throw BadInput("the line is a JSON ", object.type_name(),
                   "; JSON Lines has one object on each line");
  Names names;
  for (const auto& [name, value] : object.items()) names.push_back(name);
  Names cells;
  for (const Column& column : columns) {
    std::string& cell = cells.emplace_back();
    if (!column.required) continue;
    const std::optional<size_t> position = FindColumn(names, column);
    if (!position.has_value()) throw MissingColumn(names, column);
    const Json& value = object[names[*position]];
    if (value.is_structured())
      throw BadInput(Quoted(column.name), " is a JSON ", value.type_name(),
                     ", not text or a number");
    if (!value.is_null()) cell = value.is_string() ? value.get<std::string>() : value.dump();
    // Programs write the same number as 1 or as 1.0.
    if (value.is_number_float() && cell.ends_with(".0")) cell.resize(cell.size() - 2);
  }
  return cells;
}

void ReadJsonLines(LineReader& lines, const std::vector<Column>& columns, const RowVisitor& visit,
                   std::string& where) {
  while (const std::optional<std::string_view> line = NextUtf8Line(lines)) {
    where = lines.Where();
    if (!absl::StripAsciiWhitespace(*line).empty()) visit(CellsOfObject(*line, columns));
  }
}

}  // namespace

std::optional<TableFormat> FormatByExtension(const std::filesystem::path& path) {
  std::filesystem::path name = absl::AsciiStrToLower(path.filename().string());
  if (name.extension() == ".gz") name = name.stem();
  if (name.extension() == ".csv") return TableFormat::kCsv;
  if (name.extension() == ".tsv" || name.extension() == ".tab") return TableFormat::kTsv;
  if (name.extension() == ".jsonl" || name.extension() == ".ndjson" || name.extension() == ".json")
    return TableFormat::kJsonLines;
  return std::nullopt;
}

void ReadTable(const std::filesystem::path& path, TableFormat format,
               const std::vector<Column>& columns, const RowVisitor& visit) {
  LineReader lines(path);
  std::string where;
  try {
    if (format == TableFormat::kJsonLines) return ReadJsonLines(lines, columns, visit, where);
    ReadSeparated(lines, format == TableFormat::kCsv ? ",;\t|" : "\t,;|", columns, visit, where);
  } catch (const Error& error) {
    // The line reader names the place itself.
    if (absl::StartsWith(error.what(), path.string() + ":")) throw;
    throw BadInput(where, ": ", error.what());
  }
}

std::string AsCsvCell(std::string_view text) {
  double number = 0;
  const bool is_number = absl::SimpleAtod(text, &number) && std::isfinite(number);
  const bool is_formula =
      !is_number && text.size() > 1 && absl::StrContains("=+-@\t\r", text.front());
  std::string cell = absl::StrCat(is_formula ? "'" : "", text);
  const bool is_plain = cell.find_first_of(",;\"\t\r\n") == std::string::npos &&
                        absl::StripAsciiWhitespace(cell) == cell;
  return is_plain ? cell : absl::StrCat("\"", absl::StrReplaceAll(cell, {{"\"", "\"\""}}), "\"");
}

}  // namespace lockstep
