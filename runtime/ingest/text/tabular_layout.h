// Works out a CSV or TSV file's separator and header. Both functions only look ahead, and give
// nothing for a file with no rows.

#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_LAYOUT_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_LAYOUT_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "runtime/ingest/columns.h"
#include "runtime/ingest/text/line_reader.h"

namespace lockstep {

enum class TabularFormat : uint8_t { kCsv, kTsv, kJsonLines };

std::optional<TabularFormat> FormatByExtension(const std::filesystem::path& path);

// What is known of a tabular file before it is read. The rest is worked out from its first rows.
struct TabularOptions {
  TabularFormat format = TabularFormat::kCsv;
  std::optional<bool> header;
  std::optional<char> separator;
  // The names of all columns, in order.
  Names names;
  // Whether `names` serve for a file that does not name its columns, whatever `header` says.
  bool by_position = false;
  // Whether `names` serve for a file that has no header at all.
  bool may_lack_header = false;
  // Whether the files so far had no header, so that words alone do not make a header.
  bool expects_no_header = false;
  // Whether a row of empty cells above other rows is a row too, as each needs its prediction.
  bool keeps_empty_rows = false;
};

struct TabularLayout {
  char separator;
  // The line of the header, or else of the first row.
  int64_t line;
  int64_t lines_before_rows;
  bool has_header;
  Names names;
};

// The layout of a file that must have `columns`.
std::optional<TabularLayout> FindLayout(LineReader& lines, const TabularOptions& options,
                                        const std::vector<Column>& columns);

// The layout of a file whose columns are unknown, though its header may have one of `likely_names`.
// Only here may the separator turn out to be a space, which options must name from then on.
std::optional<TabularLayout> GuessLayout(LineReader& lines, const TabularOptions& options,
                                         const Names& likely_names);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_LAYOUT_H_
