#ifndef LOCKSTEP_RUNTIME_INGEST_ROWS_ROW_FORMAT_H_
#define LOCKSTEP_RUNTIME_INGEST_ROWS_ROW_FORMAT_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>

#include "runtime/ingest/rows/row_builder.h"
#include "runtime/ingest/text/source.h"

namespace lockstep {

// Reads the next line, and any more of its row, and ends the row if they are one. It throws
// BadInput for a bad row, and FileError if it cannot go on. It is always given the same builder.
using RowParser = std::function<void(RowBuilder&)>;

// How files become rows.
struct RowFormat {
  // Differs whenever the same text would give other rows.
  std::string recipe;
  // Reads up to the first row of the source's file number `file`. Threads call it at once.
  std::function<RowParser(LineReader& lines, size_t file)> open;
  // Rows of a binary file can only be found from its start.
  bool is_binary = false;
  // If set, it names another file that is read with each.
  std::function<std::filesystem::path(const std::filesystem::path&)> companion_of;
  // Counts bad rows and leaves them out.
  bool skips_bad_rows = false;
  // How many ids the summary has moments for.
  int64_t measured_ids = 0;
  // For the warning about entries that the parser skips, such as "with an index of 7 or more".
  std::string skipped_entries;
  // Sees the summary as it grows, and may throw.
  std::function<void(const RowSummary&)> check;
};

// Parses one file.
class RowReader {
 public:
  RowReader(const Source& source, size_t file, const RowFormat& format);

  LineReader& lines() const { return *lines_; }

  // Adds the rows that start before the offset `end`, and calls `drain` to empty a full builder.
  void Read(RowBuilder& rows, const std::function<void()>& drain,
            int64_t end = std::numeric_limits<int64_t>::max());

 private:
  const RowFormat& format_;
  int64_t file_;
  std::shared_ptr<LineReader> lines_;
  RowParser parse_;
};

// Given how many of the source's bytes have been read.
using ReadProgress = std::function<void(int64_t bytes)>;

// Parses all of `source` in bounded memory, and gives each chunk to `visit`. Throws if there are no
// rows.
RowSummary StreamRows(const Source& source, const RowFormat& format,
                      const std::function<void(const RowBuilder&)>& visit,
                      const ReadProgress& progress = nullptr);

Error NoRows(const Source& source, const RowSummary& summary);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ROWS_ROW_FORMAT_H_
