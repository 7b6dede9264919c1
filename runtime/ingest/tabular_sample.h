#ifndef LOCKSTEP_RUNTIME_INGEST_TABULAR_SAMPLE_H_
#define LOCKSTEP_RUNTIME_INGEST_TABULAR_SAMPLE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>
#include "runtime/ingest/cell.h"
#include "runtime/ingest/columns.h"
#include "runtime/ingest/numbers.h"

namespace lockstep {

// One column of a TabularSample. It keeps each cell as trimmed text.
class ColumnSample {
 public:
  explicit ColumnSample(int reader_version = kReaderVersion) : reader_version_(reader_version) {}

  void Add(const Cell& value, DecimalMark mark);

  int64_t size() const { return std::ssize(ends_); }
  std::string_view operator[](int64_t row) const;
  int64_t missing() const { return missing_; }
  // The values of the cells that are finite numbers.
  const std::vector<double>& numbers() const { return numbers_; }
  // How many different cells there are, apart from missing ones.
  int64_t Distinct() const;
  // Whether the column holds quantities. A few cells that are no numbers count as mistakes.
  bool IsNumeric() const;
  bool HasFractions() const;
  // The decimal mark of the last cell that showed one.
  DecimalMark mark() const { return mark_; }

 private:
  int reader_version_;
  std::string text_;
  std::vector<size_t> ends_;
  std::vector<double> numbers_;
  int64_t missing_ = 0;
  int64_t infinities_ = 0;
  // How many cells are like "007".
  int64_t codes_ = 0;
  // How many cells are like "1,234", when the decimal mark is not known.
  int64_t doubtful_ = 0;
  DecimalMark mark_ = DecimalMark::kUnknown;
};

// The first rows of a tabular data set, from which its recipe is guessed. It is the same however
// the rows are split into files.
struct TabularSample {
  static constexpr int64_t kMostRows = 4096;

  // For messages: where the first file's column names are.
  std::string where;
  // A name for every column. `is_named` is false for those that the file left blank.
  Names names;
  std::vector<bool> is_named;
  bool has_header = true;
  std::vector<ColumnSample> columns;
  // Whether the files have no more rows than these.
  bool is_whole = true;
  int reader_version = kReaderVersion;
  // The first file's separator and the line of its header, if it is CSV or TSV. Otherwise 0.
  char separator = 0;
  int64_t header_line = 0;
  // The first file's columns of a type that cannot be read, such as Parquet's structs. Their cells
  // are missing here, and a reader that is asked for one throws.
  Names unsupported;

  // Whether a sample of this size should take another row.
  static bool HasRoom(int64_t rows, size_t columns);

  // Once `names` are set, names the blank ones, and makes an empty column for each.
  void StartColumns();
  // What to ask of a file, so that its cells are in the order of `names`.
  std::vector<Column> ColumnsToRead() const;

  int64_t rows() const { return columns[0].size(); }
  // Takes a cell for each column, and returns whether there is room for another row.
  bool AddRow(const Cells& cells, DecimalMark mark);
};

// The names of the label's column that need no job key, the likeliest first.
const Names& UsualLabelNames();

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TABULAR_SAMPLE_H_
