#include "runtime/ingest/row_format.h"

#include "runtime/ingest/kept_columns.h"

namespace lockstep {

PieceBounds EncodePiece(const RowSource& source, const RowSource::Piece& piece,
                        const RowFormat& format, RowBuilder& rows, const ReadProgress& drain) {
  const DataFiles& files = source.files();
  FeatureEncoder encoder = format.encoder;
  KeptColumns kept(format.kept_columns, encoder.columns());
  const std::unique_ptr<RowSource::Reader> reader = source.Open(piece, kept.columns());
  encoder.SetCellStyle({reader->decimal_mark(), files.reader_version(),
                        [&] { return source.FindDayOrder(format.encoder.columns()); }});
  const int64_t begin = reader->position().offset;
  const auto check = [&] {
    if (format.check) format.check(rows.summary());
  };
  while (!reader->AtEnd()) {
    const Place place{static_cast<int64_t>(piece.file), reader->position().number + 1};
    rows.BeginRow(place);
    try {
      if (const Cells* cells = kept.Read(*reader, rows)) encoder.Encode(*cells, rows);
    } catch (const FileError&) {
      throw;
    } catch (const Error& error) {
      if (!format.skips_bad_rows) {
        // Whatever the check finds is in an earlier row, and so is reported first.
        check();
        throw FileError(files.Where(place), error.what());
      }
      rows.SkipRow(error.what());
    }
    if (!rows.is_full()) continue;
    check();
    drain(files.bytes_before(piece.file) + reader->bytes_read());
  }
  check();
  return {begin, reader->position()};
}

RowSummary StreamRows(const DataFiles& files, const RowFormat& format,
                      const std::function<void(const RowBuilder&)>& visit,
                      const ReadProgress& progress) {
  const std::unique_ptr<RowSource> source = format.source_of(files);
  RowBuilder rows;
  int64_t count = 0;
  for (size_t file = 0; file < files.paths().size(); ++file) {
    EncodePiece(*source, {.file = file}, format, rows, [&](int64_t bytes) {
      count += rows.size();
      visit(rows);
      rows.ClearChunk();
      if (progress) progress(bytes);
    });
  }
  if (count + rows.size() == 0 && !format.may_be_empty) throw NoRows(files, rows.summary());
  visit(rows);
  return rows.summary();
}

Error NoRows(const DataFiles& files, const RowSummary& summary) {
  if (summary.skipped_rows == 0) return BadInput(files.Names(), ": there are no rows");
  return BadInput(files.Where(summary.first_skipped), ": ", summary.first_skipped_cause,
                  "; and every other row is bad too");
}

}  // namespace lockstep
