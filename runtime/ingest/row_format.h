#ifndef LOCKSTEP_RUNTIME_INGEST_ROW_FORMAT_H_
#define LOCKSTEP_RUNTIME_INGEST_ROW_FORMAT_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "runtime/ingest/feature_encoder.h"
#include "runtime/ingest/row_builder.h"
#include "runtime/ingest/row_source.h"

namespace lockstep {

// How a model's files become rows: the source that reads them, and the encoder for its cells.
struct RowFormat {
  // Part of a cache's key. It must differ whenever the same files would give other rows.
  std::string recipe;
  std::function<std::unique_ptr<RowSource>(const DataFiles& files)> source_of;
  FeatureEncoder encoder;
  // Whether bad rows are counted and left out. Otherwise the first one is an error.
  bool skips_bad_rows = false;
  // Whether streaming files that have no rows is no error.
  bool may_be_empty = false;
  // For the warning about entries that the source skips, such as "with an index of 7 or more".
  std::string skipped_entries;
  // If set, it gives more lines for the log on the rows that were read.
  std::function<Names(const DataFiles&, const RowSummary&)> notes_on;
  // If set, it is called with the summary as that grows, and may throw.
  std::function<void(const RowSummary&)> check;
  // False for a format that is no table, such as LibSVM, whose source gives fixed cells.
  bool has_named_columns = true;
  // Whether the source can read DataFiles::table.
  bool reads_arrow = false;
  // Named columns whose cells are copied to RowBuilder::kept, as `predict --keep` asks.
  Names kept_columns;
  // The decimal mark of text cells that come from no file.
  DecimalMark decimal = DecimalMark::kUnknown;
};

// Makes a RowFormat::source_of that constructs a Kind(files, options...).
template <typename Kind, typename... Options>
auto SourceMaker(const Options&... options) {
  return [=](const DataFiles& files) { return std::make_unique<Kind>(files, options...); };
}

// Is told how many bytes of all the files have been read.
using ReadProgress = std::function<void(int64_t bytes)>;

// Where a piece's reader began, and where it ended.
struct PieceBounds {
  int64_t begin;
  ReadPosition end;
};

// Reads one piece and adds its rows to `rows`. Whenever that is full, `drain` must empty it.
PieceBounds EncodePiece(const RowSource& source, const RowSource::Piece& piece,
                        const RowFormat& format, RowBuilder& rows, const ReadProgress& drain);

// Reads all of `files` in bounded memory, and gives each chunk to `visit`. Throws if there are no
// rows.
RowSummary StreamRows(const DataFiles& files, const RowFormat& format,
                      const std::function<void(const RowBuilder&)>& visit,
                      const ReadProgress& progress = nullptr);

// The error for files that gave no row.
Error NoRows(const DataFiles& files, const RowSummary& summary);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ROW_FORMAT_H_
