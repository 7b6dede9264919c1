#include "runtime/ingest/text/tabular_reader.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "nlohmann/json.hpp"
#include "runtime/ingest/text/totals.h"
#include "runtime/ingest/utf8.h"
#include "runtime/io/json_nesting.h"

namespace lockstep {
namespace {

nlohmann::json ParseObject(std::string_view line) {
  RequireUtf8(line);
  RequireShallowJson(line);
  nlohmann::json object;
  try {
    object = nlohmann::json::parse(line);
  } catch (const nlohmann::json::parse_error& error) {
    throw BadInput("not valid JSON at byte ", error.byte,
                   " of the line; JSON Lines has one whole object on each line");
  } catch (const nlohmann::json::exception& error) {
    throw BadInput("not valid JSON: ", error.what());
  }
  if (!object.is_object()) {
    throw BadInput("the line is a JSON ", object.type_name(),
                   "; JSON Lines has one object on each line");
  }
  return object;
}

Names KeysOf(const nlohmann::json& object) {
  Names names;
  for (const auto& [name, value] : object.items()) names.push_back(name);
  return names;
}

std::string AsCell(const nlohmann::json& value, const Column& column) {
  if (value.is_structured())
    throw BadInput(Quoted(column.name), " is a JSON ", value.type_name(), ", not text or a number");
  if (value.is_null()) return "";
  std::string cell = value.is_string() ? value.get<std::string>() : value.dump();
  // Programs write the same number as 1 or as 1.0.
  if (value.is_number_float() && cell.ends_with(".0")) cell.resize(cell.size() - 2);
  return cell;
}

std::string AsKeptCell(const nlohmann::json& value) {
  return value.is_null() ? "" : value.is_string() ? value.get<std::string>() : value.dump();
}

bool IsBlank(std::string_view cell) { return Trimmed(cell).empty(); }

// Whether the next line starts with "#", after any spaces.
bool StartsWithHash(LineReader& lines) {
  const LineReader::LookAhead ahead(lines);
  std::string_view first = lines.NextBytes(1);
  while (first == " " && ahead.bytes() < LineReader::kLongestLine) first = lines.NextBytes(1);
  return first == "#";
}

// The next row, or just the next line if its quotes make no sense, as those of a comment need not.
const TextCells& RowAhead(LineReader& lines, CsvReader& reader) {
  try {
    const LineReader::LookAhead ahead(lines);
    return reader.ReadRow();
  } catch (const FileError&) {
    const LineReader::LookAhead ahead(lines);
    return reader.ReadLine();
  }
}

}  // namespace

TabularReader::TabularReader(LineReader& lines, const TabularOptions& options,
                             std::vector<Column> columns)
    : lines_(lines),
      is_json_(options.format == TabularFormat::kJsonLines),
      keeps_empty_rows_(options.keeps_empty_rows),
      columns_(std::move(columns)) {
  if (is_json_) {
    RequireKeptKeys();
    return;
  }
  std::vector<Column> needed = columns_;
  std::erase_if(needed, [](const Column& column) { return column.is_kept; });
  const std::optional<TabularLayout> layout = FindLayout(lines, options, needed);
  if (!layout.has_value()) return;
  positions_ = FindColumns(layout->names, columns_);
  if (const Column* missing = FirstMissing(columns_, positions_))
    throw FileError(lines.Where(layout->line), MissingColumn(layout->names, *missing).what());
  Begin(*layout);
}

TabularReader::TabularReader(LineReader& lines, const TabularLayout& layout) : lines_(lines) {
  for (const std::string& name : layout.names) {
    positions_.emplace_back(columns_.size());
    columns_.push_back({.name = name, .required = false});
  }
  Begin(layout);
}

void TabularReader::Begin(const TabularLayout& layout) {
  layout_ = layout;
  csv_.emplace(lines_, layout.separator, layout.names.size());
  named_width_ = layout.names.size();
  while (named_width_ > 1 && layout.names[named_width_ - 1].empty()) --named_width_;
  while (lines_.line_number() < layout.lines_before_rows && !lines_.AtEnd()) {
    if (IsFilled(lines_.Next().value_or("")) && lines_.line_number() < layout.line)
      title_lines_.push_back(lines_.line_number());
  }
  rows_offset_ = lines_.offset();
}

const Cells* TabularReader::Read(RemarkSink remark) {
  row_ = nullptr;
  if (is_json_) return ReadObject();
  if (csv_.has_value()) return ReadSeparated(*csv_, remark);
  lines_.Next();
  return nullptr;
}

const Cells& TabularReader::SkippedCells() {
  cells_.assign(columns_.size(), Cell());
  if (is_json_) std::ranges::copy(texts_, cells_.begin());
  for (size_t i = 0; row_ != nullptr && i < columns_.size(); ++i) {
    const size_t position = positions_[i].value_or(row_->size());
    if (position < row_->size() && IsUtf8((*row_)[position])) cells_[i] = (*row_)[position];
  }
  return cells_;
}

const Cells* TabularReader::ReadSeparated(CsvReader& reader, RemarkSink remark) {
  const int64_t offset = lines_.offset();
  const int64_t line = lines_.line_number() + 1;
  // Each piece of a file has a reader, and only the one with the first row tells of the title.
  if (offset == rows_offset_) {
    for (const int64_t title_line : title_lines_) remark(Remark::kAboveTable, title_line);
  }
  const bool skips_comments = layout_.names.size() > 1 && lines_.reader_version() >= 2;
  if (skips_comments && StartsWithHash(lines_) && IsComment(RowAhead(lines_, reader))) {
    lines_.Next();
    remark(Remark::kComment, line);
    return nullptr;
  }
  const TextCells& row = reader.ReadRow();
  row_ = &row;
  for (size_t i = 0; !reader.is_text() && i < row.size(); ++i) RequireUtf8(row[i]);
  if (std::ranges::all_of(row, IsBlank)) {
    row_ = nullptr;
    return ReadEmpty(row.size() == 1 && !reader.has_quotes(), reader.has_quotes(), line, remark);
  }
  if (layout_.names.size() == 1) return &PickColumns(row);

  // Files that were concatenated repeat their header.
  if (layout_.has_header && std::ranges::equal(row, layout_.names, {}, Trimmed)) {
    remark(Remark::kRepeatedHeader, line);
    return nullptr;
  }
  // Only the last row can be one of totals, and the next byte usually shows that this is not it.
  if (lines_.reader_version() < 2 || absl::ascii_isalnum(lines_.Peek()) || !IsNamedLikeTotals(row))
    return &PickColumns(row);
  texts_.assign(row.begin(), row.end());
  copied_row_.assign(texts_.begin(), texts_.end());
  row_ = &copied_row_;
  const std::optional<Remark> found =
      IsRowBelow() ? std::nullopt : CheckTotals(lines_, layout_, offset);
  if (found.has_value()) remark(*found, line);
  return found == Remark::kTotals ? nullptr : &PickColumns(copied_row_);
}

// Spreadsheets pad a table's end with empty rows, so only those above a filled one count.
const Cells* TabularReader::ReadEmpty(bool is_blank_line, bool has_quotes, int64_t line,
                                      RemarkSink remark) {
  // With one column, an empty cell and a blank line look the same.
  const bool is_row = layout_.names.size() == 1
                          ? has_quotes || IsRowBelow()
                          : keeps_empty_rows_ && !is_blank_line && IsRowBelow();
  if (is_row) {
    cells_.assign(columns_.size(), std::string_view(""));
    return &cells_;
  }
  if (!is_blank_line) remark(Remark::kEmptyRow, line);
  return nullptr;
}

bool TabularReader::IsComment(const TextCells& row) const {
  const auto beyond = std::span(row).subspan(std::min(row.size(), layout_.names.size()));
  return row.size() < named_width_ || !std::ranges::all_of(beyond, IsBlank);
}

const Cells& TabularReader::PickColumns(const TextCells& row) {
  const size_t width = layout_.names.size();
  const auto wrong_width = [&](std::string_view what) {
    return BadInput("the row has ", row.size(), row.size() == 1 ? " cell" : " cells", " and the ",
                    layout_.has_header ? "header" : "table", " has ", width,
                    "; put text that holds ", what,
                    " in double quotes, and give each column a name and a cell");
  };
  for (size_t i = width; i < row.size(); ++i) {
    if (!IsBlank(row[i]) || i == kMostColumns) throw wrong_width("the separator");
  }
  cells_.resize(columns_.size());
  for (size_t i = 0; i < columns_.size(); ++i) {
    const size_t position = positions_[i].value_or(row.size());
    if (position >= row.size() && columns_[i].required && !columns_[i].is_kept)
      throw wrong_width("a line break");
    cells_[i] = Cell(position < row.size() ? row[position] : "");
  }
  return cells_;
}

bool TabularReader::IsFilled(std::string_view line) const {
  if (layout_.names.size() == 1) return !IsBlank(line);
  return std::ranges::any_of(
      Trimmed(line), [&](char c) { return c != layout_.separator && c != '"' && c != ' '; });
}

bool TabularReader::IsRowBelow() {
  const auto is_short_comment = [&](std::string_view line) {
    return line.starts_with('#') &&
           std::cmp_less(std::ranges::count(line, layout_.separator) + 1, named_width_);
  };
  if (next_filled_line_ > lines_.line_number()) return true;
  const LineReader::LookAhead ahead(lines_);
  while (!is_past_rows_ && ahead.bytes() < LineReader::kLongestLine) {
    const std::optional<std::string_view> line = lines_.Next();
    is_past_rows_ = !line.has_value();
    if (line.has_value() && IsFilled(*line) && !is_short_comment(*line)) break;
  }
  next_filled_line_ = is_past_rows_ ? 0 : lines_.line_number();
  return !is_past_rows_;
}

const Cells* TabularReader::ReadObject() {
  texts_.assign(columns_.size(), "");
  const std::string_view line = lines_.Next().value_or("");
  if (IsBlank(line)) return nullptr;
  const nlohmann::json object = ParseObject(line);
  const Names names = KeysOf(object);
  const Positions positions = FindColumns(names, columns_);
  // Kept cells come first, since a bad row keeps them too.
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (const std::optional<size_t> position = positions[i]; position && columns_[i].is_kept)
      texts_[i] = AsKeptCell(object[names[*position]]);
  }
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (!columns_[i].required || columns_[i].is_kept) continue;
    const std::optional<size_t> position = positions[i];
    if (!position.has_value()) throw MissingColumn(names, columns_[i]);
    texts_[i] = AsCell(object[names[*position]], columns_[i]);
  }
  cells_.assign(texts_.begin(), texts_.end());
  return &cells_;
}

// An object may leave out a key that it has no value for, so a kept key need only be in one of the
// first objects.
void TabularReader::RequireKeptKeys() {
  constexpr int kRowsLookedAt = 4096;
  std::vector<Column> unseen = columns_;
  std::erase_if(unseen, [](const Column& column) { return !column.is_kept; });
  std::set<std::string> keys;
  const LineReader::LookAhead ahead(lines_);
  for (int rows = 0; !unseen.empty() && rows < kRowsLookedAt &&
                     ahead.bytes() < LineReader::kLongestLine && !lines_.AtEnd();
       ++rows) {
    const std::string_view line = lines_.Next().value_or("");
    try {
      const Names names = KeysOf(ParseObject(line));
      keys.insert(names.begin(), names.end());
      const Positions positions = FindColumns(names, unseen);
      for (ptrdiff_t i = std::ssize(unseen); i-- > 0;) {
        if (positions[i].has_value()) unseen.erase(unseen.begin() + i);
      }
    } catch (const Error&) {
      // The bad row is reported when it is read.
      continue;
    }
  }
  if (unseen.empty() || keys.empty()) return;
  throw FileError(lines_.path(), MissingColumn({keys.begin(), keys.end()}, unseen.front()).what());
}

Names KeysOfScalars(std::string_view line) {
  const nlohmann::json object = ParseObject(line);
  Names names = KeysOf(object);
  std::erase_if(names, [&](const std::string& name) { return object[name].is_structured(); });
  return names;
}

}  // namespace lockstep
