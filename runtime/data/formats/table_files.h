#ifndef LOCKSTEP_RUNTIME_DATA_FORMATS_TABLE_FILES_H_
#define LOCKSTEP_RUNTIME_DATA_FORMATS_TABLE_FILES_H_

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/data/text/numbers.h"
#include "runtime/data/text/table_layout.h"

namespace lockstep {

// What a job has said of its tables.
struct TableFiles {
  // For a file whose extension says nothing, or for all if `overrides_extension`.
  TableFormat format = TableFormat::kCsv;
  bool overrides_extension = false;
  std::optional<bool> header;
  std::optional<char> separator;
  DecimalMark decimal = DecimalMark::kUnknown;
  // For the columns in order, in place of a header.
  Names columns;

  TableOptions OptionsFor(const std::filesystem::path& file) const {
    return {.format = overrides_extension ? format : FormatByExtension(file).value_or(format),
            .header = header,
            .separator = separator,
            .names = columns,
            .by_position = !columns.empty()};
  }

  // Only the first file is tested for spaces as its separator, and the others then follow it.
  void KeepSpaceOf(const TableLayout& first) {
    if (first.separator == ' ') separator = ' ';
  }

  // For RowFormat::recipe.
  std::string Recipe() const;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_FORMATS_TABLE_FILES_H_
