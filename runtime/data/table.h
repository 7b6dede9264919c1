// Reads named columns from CSV, TSV and JSON Lines, and writes CSV cells.

#ifndef LOCKSTEP_RUNTIME_DATA_TABLE_H_
#define LOCKSTEP_RUNTIME_DATA_TABLE_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

enum class TableFormat : uint8_t { kCsv, kTsv, kJsonLines };

// By the extension before any ".gz".
std::optional<TableFormat> FormatByExtension(const std::filesystem::path& path);

struct Column {
  // In any letter case, though an exact match comes first.
  std::string name;
  // The job key that names it, for messages.
  std::string key;
  // One that is not required reads as empty where it is absent.
  bool required = true;
};

// Given a cell for each column asked for. It may throw BadInput, which then gains the file and
// line.
using RowVisitor = std::function<void(const std::vector<std::string>& cells)>;

void ReadTable(const std::filesystem::path& path, TableFormat format,
               const std::vector<Column>& columns, const RowVisitor& visit);

// `text` as one CSV cell, which a spreadsheet will not run as a formula.
std::string AsCsvCell(std::string_view text);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_TABLE_H_
