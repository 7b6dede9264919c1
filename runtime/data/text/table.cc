#include "runtime/data/text/table.h"

#include <algorithm>
#include <utility>

#include "nlohmann/json.hpp"
#include "runtime/checkpoint/json_nesting.h"
#include "runtime/data/text/tokens.h"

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

bool IsBlank(std::string_view cell) { return Trimmed(cell).empty(); }

}  // namespace

TableReader::TableReader(LineReader& lines, const TableOptions& options,
                         std::vector<Column> columns)
    : lines_(lines),
      is_json_(options.format == TableFormat::kJsonLines),
      columns_(std::move(columns)) {
  if (is_json_) return;
  const std::optional<TableLayout> layout = FindLayout(lines, options, columns_);
  if (!layout.has_value()) return;
  positions_ = FindColumns(layout->names, columns_);
  if (const Column* missing = FirstMissing(columns_, positions_))
    throw FileError(lines.Where(layout->line), MissingColumn(layout->names, *missing).what());
  Begin(*layout);
}

TableReader::TableReader(LineReader& lines, const TableLayout& layout) : lines_(lines) {
  for (const std::string& name : layout.names) {
    positions_.emplace_back(columns_.size());
    columns_.push_back({.name = name, .required = false});
  }
  Begin(layout);
}

void TableReader::Begin(const TableLayout& layout) {
  layout_ = layout;
  csv_.emplace(lines_, layout.separator, layout.names.size());
  while (lines_.line_number() < layout.lines_before_rows) lines_.Next();
}

const Cells* TableReader::Read() {
  if (is_json_) return ReadObject();
  if (csv_.has_value()) return ReadSeparated(*csv_);
  lines_.Next();
  return nullptr;
}

const Cells* TableReader::ReadSeparated(CsvReader& reader) {
  const Cells& row = reader.ReadRow();
  const size_t width = layout_.names.size();
  for (size_t i = 0; !reader.is_text() && i < row.size(); ++i) RequireUtf8(row[i]);
  if (std::ranges::all_of(row, IsBlank)) {
    // With one column, an empty cell and an empty row look the same. Later rows keep their places.
    if (width > 1 || !(reader.has_quotes() || IsRowBelow())) return nullptr;
    cells_.assign(columns_.size(), "");
    return &cells_;
  }
  // Files that were concatenated repeat their header.
  if (layout_.has_header && width > 1 && std::ranges::equal(row, layout_.names, {}, Trimmed))
    return nullptr;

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
    if (position >= row.size() && columns_[i].required) throw wrong_width("a line break");
    cells_[i] = position < row.size() ? row[position] : "";
  }
  return &cells_;
}

bool TableReader::IsRowBelow() {
  if (next_filled_line_ > lines_.line_number()) return true;
  const LineReader::LookAhead ahead(lines_);
  while (!is_past_rows_ && ahead.bytes() < LineReader::kLongestLine) {
    const std::optional<std::string_view> line = lines_.Next();
    is_past_rows_ = !line.has_value();
    if (!IsBlank(line.value_or(""))) break;
  }
  next_filled_line_ = is_past_rows_ ? 0 : lines_.line_number();
  return !is_past_rows_;
}

const Cells* TableReader::ReadObject() {
  const std::string_view line = lines_.Next().value_or("");
  if (IsBlank(line)) return nullptr;
  const nlohmann::json object = ParseObject(line);
  const Names names = KeysOf(object);
  const Positions positions = FindColumns(names, columns_);
  if (const Column* missing = FirstMissing(columns_, positions))
    throw MissingColumn(names, *missing);
  json_cells_.assign(columns_.size(), "");
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].required)
      json_cells_[i] = AsCell(object[names[positions[i].value_or(0)]], columns_[i]);
  }
  cells_.assign(json_cells_.begin(), json_cells_.end());
  return &cells_;
}

Names KeysOfScalars(std::string_view line) {
  const nlohmann::json object = ParseObject(line);
  Names names = KeysOf(object);
  std::erase_if(names, [&](const std::string& name) { return object[name].is_structured(); });
  return names;
}

}  // namespace lockstep
