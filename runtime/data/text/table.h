#ifndef LOCKSTEP_RUNTIME_DATA_TEXT_TABLE_H_
#define LOCKSTEP_RUNTIME_DATA_TEXT_TABLE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/data/text/csv_reader.h"
#include "runtime/data/text/table_layout.h"

namespace lockstep {

// Reads chosen columns from CSV, TSV or JSON Lines.
class TableReader {
 public:
  // Each moves `lines` to the first row.
  TableReader(LineReader& lines, const TableOptions& options, std::vector<Column> columns);
  // For all of a layout's columns, in order.
  TableReader(LineReader& lines, const TableLayout& layout);

  // Reads the next line, which must exist, and any more of its row. Gives a cell for each column,
  // valid until the lines are read again, or null if that was no row. A bad one throws BadInput.
  const Cells* Read();

  char separator() const { return layout_.separator; }

 private:
  void Begin(const TableLayout& layout);
  const Cells* ReadSeparated(CsvReader& reader);
  const Cells* ReadObject();
  bool IsRowBelow();

  LineReader& lines_;
  bool is_json_ = false;
  std::vector<Column> columns_;
  Positions positions_;
  std::optional<CsvReader> csv_;
  TableLayout layout_{};
  // The next filled line, while blank ones are read.
  int64_t next_filled_line_ = 0;
  bool is_past_rows_ = false;
  Names json_cells_;
  Cells cells_;
};

// Those of the object on a line of JSON Lines that could be columns.
Names KeysOfScalars(std::string_view line);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_TEXT_TABLE_H_
