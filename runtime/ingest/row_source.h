#ifndef LOCKSTEP_RUNTIME_INGEST_ROW_SOURCE_H_
#define LOCKSTEP_RUNTIME_INGEST_ROW_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/ingest/cell.h"
#include "runtime/ingest/columns.h"
#include "runtime/ingest/data_files.h"
#include "runtime/ingest/dates.h"
#include "runtime/ingest/numbers.h"
#include "runtime/ingest/row_builder.h"

namespace lockstep {

// A data set's files, seen as pieces that ranks and threads may read at the same time. Reading a
// piece gives rows of cells. Each file format implements this, and nothing else knows its bytes.
class RowSource {
 public:
  // The rows of one file that start at an offset from `begin.offset` up to `end`. Their places are
  // numbered on from `begin.number`. By default it is the whole file.
  struct Piece {
    size_t file = 0;
    ReadPosition begin;
    int64_t end = std::numeric_limits<int64_t>::max();
  };

  // Reads one piece, on one thread.
  class Reader {
   public:
    virtual ~Reader() = default;

    virtual bool AtEnd() = 0;
    // Gives the next row's cell for each column that was asked for, valid until the next call.
    // Text is UTF-8, except for an image's bytes. Gives null for something that is no row, such as
    // a comment, and may tell `rows` of that with Note. A file that stores feature ids, as LibSVM
    // does, adds them to `rows` itself. Throws BadInput for a bad row, after moving past it, and
    // FileError if it cannot go on.
    virtual const Cells* Read(RowBuilder& rows) = 0;
    // After Read has thrown, or has left out a row of totals: that row's cells as far as they are
    // known, or null.
    virtual const Cells* SkippedCells() { return nullptr; }

    // For a file that stores columns, a faster way to read some rows when their order is of no
    // account: it visits each column's cells with how often they occur. Returns the number of rows,
    // which is 0 for any other file. After an error, the reader cannot go on.
    using CountedCell = absl::FunctionRef<void(size_t column, const Cell&, int64_t count)>;
    virtual int64_t CountCells(CountedCell /*visit*/) { return 0; }

    // Where the next row starts.
    virtual ReadPosition position() const = 0;
    // For the progress bar: how far the file has been read, in bytes on the disk.
    virtual int64_t bytes_read() const = 0;
    // How the file writes numbers in cells of text.
    virtual DecimalMark decimal_mark() const { return DecimalMark::kUnknown; }
  };

  // `files` must outlive the source.
  explicit RowSource(const DataFiles& files) : files_(files) {}
  virtual ~RowSource() = default;

  const DataFiles& files() const { return files_; }

  // Cuts a file into consecutive pieces of about `piece_bytes`, the first at offset 0 and all with
  // `begin.number` 0. A cut may be a guess: if a piece's reader does not start where the one before
  // it ended, the cache reads the piece again from there. By default a file is one piece.
  virtual std::vector<Piece> PiecesOf(size_t file, int64_t /*piece_bytes*/) const {
    return {{.file = file}};
  }

  // Several threads call this at once.
  virtual std::unique_ptr<Reader> Open(const Piece& piece,
                                       const std::vector<Column>& columns) const = 0;

  // Text that changes whenever the file's rows may have, so that their cache is built again.
  virtual std::string StateOf(size_t file) const { return StateOnDisk(files_.paths()[file]); }

  // The order of day and month that the first date to show one has, in any of the files and
  // `columns`. The first call reads the files as far as it must. Several threads may call it.
  DayOrder FindDayOrder(const std::vector<Column>& columns) const;

 protected:
  // The file's inode, size and times. For a pipe or an absent file it differs in every call.
  static std::string StateOnDisk(const std::filesystem::path& file);

 private:
  const DataFiles& files_;
  mutable std::mutex mutex_;
  mutable std::optional<DayOrder> day_order_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ROW_SOURCE_H_
