#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_READER_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_READER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/ingest/cell.h"
#include "runtime/ingest/remark.h"
#include "runtime/ingest/text/csv_reader.h"
#include "runtime/ingest/text/tabular_layout.h"

namespace lockstep {

// Reads chosen columns from CSV, TSV or JSON Lines.
class TabularReader {
 public:
  // Both constructors move `lines` to the first row.
  TabularReader(LineReader& lines, const TabularOptions& options, std::vector<Column> columns);
  // Reads all of a layout's columns, in order.
  TabularReader(LineReader& lines, const TabularLayout& layout);

  // Reads the next line, which must exist, and any more of its row. Gives a cell of text for each
  // column, valid until the lines are read again, or null if that was no row. A bad row throws
  // BadInput.
  const Cells* Read() {
    return Read([](Remark /*remark*/, int64_t /*line*/) {});
  }
  using RemarkSink = absl::FunctionRef<void(Remark, int64_t line)>;
  // Like Read(), and tells `remark` of the lines that it skips, other than blank ones.
  const Cells* Read(RemarkSink remark);
  // After Read has thrown or skipped totals: the kept cells of that row, where it has them.
  const Cells& SkippedCells();

  char separator() const { return layout_.separator; }

 private:
  void Begin(const TabularLayout& layout);
  const Cells* ReadSeparated(CsvReader& reader, RemarkSink remark);
  const Cells* ReadEmpty(bool is_blank_line, bool has_quotes, int64_t line, RemarkSink remark);
  const Cells& PickColumns(const TextCells& row);
  const Cells* ReadObject();
  void RequireKeptKeys();
  bool IsComment(const TextCells& row) const;
  bool IsFilled(std::string_view line) const;
  // Whether a filled row follows. This looks ahead, which invalidates the row last read.
  bool IsRowBelow();

  LineReader& lines_;
  bool is_json_ = false;
  bool keeps_empty_rows_ = false;
  std::vector<Column> columns_;
  Positions positions_;
  std::optional<CsvReader> csv_;
  TabularLayout layout_{};
  // The number of columns, less any unnamed ones at the end.
  size_t named_width_ = 0;
  // The filled lines above the table, and where its rows start.
  std::vector<int64_t> title_lines_;
  int64_t rows_offset_ = 0;
  // The next filled line, while blank ones are read.
  int64_t next_filled_line_ = 0;
  bool is_past_rows_ = false;
  // Owns the text of the cells that are not views of the file's lines.
  Names texts_;
  TextCells copied_row_;
  // The cells of the row that Read is at, or null if it has not split one.
  const TextCells* row_ = nullptr;
  Cells cells_;
};

// The keys of the JSON object on `line` whose values are neither arrays nor objects.
Names KeysOfScalars(std::string_view line);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_READER_H_
