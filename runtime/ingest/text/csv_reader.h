#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_CSV_READER_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_CSV_READER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/ingest/text/line_reader.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {

// One row's cells as they stand in the file, without their quotes.
using TextCells = std::vector<std::string_view>;

constexpr size_t kMostColumns = 100'000;

// Splits lines into cells. A cell in double quotes may hold separators, line breaks and doubled
// quotes. Quotes anywhere else, as in `"Yes," she said`, are text.
class CsvReader {
 public:
  // `width` is the file's number of columns, or 0 if that is not known.
  CsvReader(LineReader& lines, char separator, size_t width);

  // The row that starts on the next line, which must exist. It is valid until the lines are read
  // again, and ends at the first cell past kMostColumns.
  const TextCells& ReadRow() { return Read(/*may_span_lines=*/true); }
  // Like ReadRow, but a quote that is not closed on that line is text.
  const TextCells& ReadLine() { return Read(/*may_span_lines=*/false); }

  // Whether the row last read is valid UTF-8, and whether its first line has a double quote.
  bool is_text() const { return is_text_; }
  bool has_quotes() const { return has_quotes_; }

 private:
  const TextCells& Read(bool may_span_lines);
  void SplitPlain(std::string_view line);
  void SplitQuoted(bool may_span_lines);
  // Moves a quoted cell from `rest` to `text_`, if one starts there.
  bool TakeQuoted(std::string_view& rest, bool may_span_lines);
  bool OpenQuoteIsText();
  bool IsWholeTsvRow(std::string_view line) const;
  std::string_view AfterSpaces(std::string_view text) const;

  LineReader& lines_;
  char separator_;
  size_t width_;
  TextCells cells_;
  bool is_text_ = true;
  bool has_quotes_ = false;
  // For a row with quotes: its first line's number, its current line, and its cells end to end.
  int64_t first_line_ = 0;
  std::string line_;
  std::string text_;
  std::vector<size_t> ends_;
};

// `text` as one CSV cell, which a spreadsheet will not run as a formula.
std::string AsCsvCell(std::string_view text);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_CSV_READER_H_
