#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_START_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_START_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/ingest/columns.h"
#include "runtime/ingest/text/line_reader.h"

namespace lockstep {

constexpr std::string_view kUsualSeparators = ",;\t|";

// A tabular file's first rows as one separator splits them, from which its layout is worked out.
struct TabularStart {
  struct Row {
    int64_t first_line;
    int64_t last_line;
    // Each cell is trimmed.
    Names cells;
    // How many cells are not empty.
    size_t filled;
    // The line of the first row with the same cells, so that rows compare in constant time.
    int64_t first_equal_line;
  };

  // Reads a file's first rows without consuming them, and leaves out empty rows.
  TabularStart(LineReader& lines, char separator);

  // The rows that may be the header, with a title or notes above it.
  std::span<const Row> top() const;
  // Whether the row is as wide as the table, and more than half filled.
  bool IsFull(const Row& row) const;
  // Whether no cell is a number, or recurs below.
  bool IsWordy(const Row& row) const;
  bool RecursBelow(const Row& row, size_t column) const;
  // The first full row, if it reads like names and not like data. Else null. With
  // `needs_numbers`, only a word above a column of numbers shows that.
  const Row* LikelyHeader(bool needs_numbers) const;
  // The first row that is no title.
  const Row& FirstData() const;

  char separator;
  int reader_version;
  std::vector<Row> rows;
  // The commonest number of cells above one, or else 1, and how many rows have it.
  size_t width = 1;
  int64_t rows_of_width = 0;
};

// The first rows as each of `separators` splits them, or nothing for a file with no rows.
std::vector<TabularStart> ReadStarts(LineReader& lines, std::string_view separators);

// The start whose rows agree best on their number of cells. Throws BadInput if that leaves a doubt.
const TabularStart& MostEven(const std::vector<TabularStart>& starts);

// Whether single spaces split every row alike, and no usual separator does better: either a header
// that has none of those stands above a column of numbers, or with no header most columns are
// numbers. It only looks ahead.
bool IsSpaceSeparated(LineReader& lines);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_START_H_
