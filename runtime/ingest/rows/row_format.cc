#include "runtime/ingest/rows/row_format.h"

namespace lockstep {

RowReader::RowReader(const Source& source, size_t file, const RowFormat& format)
    : format_(format),
      file_(static_cast<int64_t>(file)),
      lines_(source.Open(file)),
      parse_(format.open(*lines_, file)) {}

void RowReader::Read(RowBuilder& rows, const std::function<void()>& drain, int64_t end) {
  const auto check = [&] {
    if (format_.check) format_.check(rows.summary());
  };
  while (lines_->offset() < end && !lines_->AtEnd()) {
    const int64_t line = lines_->line_number() + 1;
    rows.BeginRow({file_, line});
    try {
      parse_(rows);
    } catch (const FileError&) {
      throw;
    } catch (const Error& error) {
      if (!format_.skips_bad_rows) {
        // What it finds is on an earlier line.
        check();
        throw FileError(lines_->Where(line), error.what());
      }
      rows.SkipRow(error.what());
    }
    if (!rows.is_full()) continue;
    check();
    drain();
  }
  check();
}

RowSummary StreamRows(const Source& source, const RowFormat& format,
                      const std::function<void(const RowBuilder&)>& visit,
                      const ReadProgress& progress) {
  RowBuilder rows;
  int64_t count = 0;
  const auto drain = [&] {
    count += rows.size();
    visit(rows);
    rows.ClearChunk();
  };
  int64_t bytes_before = 0;
  for (size_t file = 0; file < source.files().size(); ++file) {
    RowReader reader(source, file, format);
    reader.Read(rows, [&] {
      drain();
      if (progress) progress(bytes_before + reader.lines().bytes_read());
    });
    bytes_before += SizeOfFile(source.files()[file]);
  }
  if (count + rows.size() == 0) throw NoRows(source, rows.summary());
  drain();
  return rows.summary();
}

Error NoRows(const Source& source, const RowSummary& summary) {
  if (summary.skipped_rows == 0) return BadInput(source.Names(), ": there are no rows");
  return BadInput(source.Where(summary.first_skipped), ": ", summary.first_skipped_cause,
                  "; and every other row is bad too");
}

}  // namespace lockstep
