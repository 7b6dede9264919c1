#ifndef LOCKSTEP_RUNTIME_DATA_CSV_READER_H_
#define LOCKSTEP_RUNTIME_DATA_CSV_READER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/data/line_reader.h"

namespace lockstep {

// Splits lines into cells. A cell in double quotes may hold separators, line breaks and doubled
// quotes. Quotes anywhere else, as in `"Yes," she said`, are text.
class CsvReader {
 public:
  explicit CsvReader(LineReader& lines);

  // Moves to the next line that holds more than blanks and `separators`. False at the file's end.
  bool NextLine(std::string_view separators);
  // How many lines that passed over.
  int64_t skipped_lines() const { return skipped_lines_; }
  // "path:line", for the current line.
  const std::string& Where() const { return where_; }

  // The cells of the current line alone.
  std::vector<std::string> SplitLine(char separator) {
    return Split(separator, /*may_span_lines=*/false);
  }
  // The row that starts on the current line, in a table of `width` columns.
  std::vector<std::string> ReadRow(char separator, size_t width);

 private:
  bool Advance();
  bool IsWholeTsvRow(std::string_view line, char separator) const;
  std::vector<std::string> Split(char separator, bool may_span_lines);
  // Removes a quoted cell from `rest`, if one starts there.
  std::optional<std::string> TakeQuoted(std::string_view& rest, char separator,
                                        bool may_span_lines);

  LineReader& lines_;
  std::string line_;
  int64_t skipped_lines_ = 0;
  size_t width_ = 0;
  std::string where_;
  std::optional<std::string_view> next_line_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_CSV_READER_H_
