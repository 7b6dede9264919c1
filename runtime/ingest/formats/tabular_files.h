#ifndef LOCKSTEP_RUNTIME_INGEST_FORMATS_TABULAR_FILES_H_
#define LOCKSTEP_RUNTIME_INGEST_FORMATS_TABULAR_FILES_H_

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/ingest/text/numbers.h"
#include "runtime/ingest/text/tabular_layout.h"

namespace lockstep {

// What a job has said of its tables.
struct TabularFiles {
  // For a file whose extension says nothing, or for all if `overrides_extension`.
  TabularFormat format = TabularFormat::kCsv;
  bool overrides_extension = false;
  std::optional<bool> header;
  std::optional<char> separator;
  DecimalMark decimal = DecimalMark::kUnknown;
  // For the columns in order, in place of a header.
  Names columns;

  TabularOptions OptionsFor(const std::filesystem::path& file) const {
    return {.format = overrides_extension ? format : FormatByExtension(file).value_or(format),
            .header = header,
            .separator = separator,
            .names = columns,
            .by_position = !columns.empty()};
  }

  // Only the first file is tested for spaces as its separator, and the others then follow it.
  void KeepSpaceOf(const TabularLayout& first) {
    if (first.separator == ' ') separator = ' ';
  }

  // For RowFormat::recipe.
  std::string Recipe() const;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_FORMATS_TABULAR_FILES_H_
