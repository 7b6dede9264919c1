#ifndef LOCKSTEP_RUNTIME_INGEST_FORMATS_TABULAR_SAMPLE_H_
#define LOCKSTEP_RUNTIME_INGEST_FORMATS_TABULAR_SAMPLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/ingest/formats/tabular_files.h"
#include "runtime/ingest/text/source.h"
#include "runtime/ingest/text/tabular_reader.h"

namespace lockstep {

// One column's cells in a sample, trimmed.
class ColumnSample {
 public:
  explicit ColumnSample(int reader_version = kReaderVersion) : reader_version_(reader_version) {}

  void Add(std::string_view cell, DecimalMark mark);

  int64_t size() const { return std::ssize(ends_); }
  std::string_view operator[](int64_t row) const;
  int64_t missing() const { return missing_; }
  // Of the cells that are finite numbers.
  const std::vector<double>& numbers() const { return numbers_; }
  // Among the cells that are not missing.
  int64_t Distinct() const;
  // Whether it holds quantities. A few other cells are taken for mistakes in them.
  bool IsNumeric() const;
  bool HasFractions() const;
  // The one that the last cell to show any did.
  DecimalMark mark() const { return mark_; }

 private:
  int reader_version_;
  std::string text_;
  std::vector<size_t> ends_;
  std::vector<double> numbers_;
  int64_t missing_ = 0;
  int64_t infinities_ = 0;
  // Such as "007", and such as "1,234" where the decimal mark is not known.
  int64_t codes_ = 0;
  int64_t doubtful_ = 0;
  DecimalMark mark_ = DecimalMark::kUnknown;
};

// The first rows of some tables, which is the same however the rows are split into files.
struct TabularSample {
  // Where the first table's names are.
  std::string where;
  // With a name for every column.
  TabularLayout layout;
  // Whether each had one.
  std::vector<bool> is_named;
  std::vector<ColumnSample> columns;
  // Whether there are no more rows.
  bool is_whole = true;
  int reader_version = kReaderVersion;

  int64_t rows() const { return columns[0].size(); }
  // Until it is full. It only looks ahead.
  void AddRows(LineReader& lines, TabularReader& reader, DecimalMark mark);
};

// The names of the label's column that need no job key, the likeliest first.
const Names& UsualLabelNames();

// Only looks ahead. `label_column` helps to find the header.
TabularSample SampleTabularFiles(const Source& source, TabularFiles files,
                                 const std::optional<std::string>& label_column);

// For the source's file number `file`, where the first file had this header, or these names.
TabularOptions OptionsLikeFirst(const TabularFiles& files, const LineReader& lines, size_t file,
                                bool had_header, const Names& names);

// The job's, or else the one that the rows ahead show in the columns at `places`, or else `known`.
DecimalMark FindDecimalMark(const TabularFiles& files, LineReader& lines, TabularReader reader,
                            const std::vector<size_t>& places,
                            DecimalMark known = DecimalMark::kUnknown);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_FORMATS_TABULAR_SAMPLE_H_
