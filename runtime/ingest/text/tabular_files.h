#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_FILES_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_FILES_H_

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/ingest/numbers.h"
#include "runtime/ingest/tabular_sample.h"
#include "runtime/ingest/text/tabular_layout.h"

namespace lockstep {

// The job's settings for CSV, TSV, JSON Lines and Parquet files.
struct TabularFiles {
  // The format of a file whose extension says nothing, or of all files if `overrides_extension`.
  TabularFormat format = TabularFormat::kCsv;
  bool overrides_extension = false;
  std::optional<bool> header;
  std::optional<char> separator;
  DecimalMark decimal = DecimalMark::kUnknown;
  // Names for the columns in order, in place of a header.
  Names columns;
  // Whether a file is taken for Parquet if neither its bytes nor its extension say what it is.
  bool is_parquet = false;

  TabularOptions OptionsFor(const std::filesystem::path& file) const {
    return {.format = overrides_extension ? format : FormatByExtension(file).value_or(format),
            .header = header,
            .separator = separator,
            .names = columns,
            .by_position = !columns.empty()};
  }

  // The options for reading the file at `index` of a list, given the first file's column names.
  TabularOptions OptionsLikeFirst(const std::filesystem::path& file, size_t index, bool had_header,
                                  const Names& names) const;

  // Only the first file is tested for spaces as its separator, and the others then follow it.
  void KeepSpaceOf(const TabularSample& first) {
    if (first.separator == ' ') separator = ' ';
  }

  // These settings' part of RowFormat::recipe.
  std::string Recipe() const;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_FILES_H_
