#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_LINE_SOURCE_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_LINE_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/ingest/row_source.h"
#include "runtime/ingest/text/line_reader.h"

namespace lockstep {

// The part of a RowSource's reader that is common to files that a LineReader reads. Offsets are
// bytes, and places are line numbers.
class LinePieceReader : public RowSource::Reader {
 public:
  bool AtEnd() final { return lines_->offset() >= end_ || lines_->AtEnd(); }
  ReadPosition position() const final { return {lines_->offset(), lines_->line_number()}; }
  int64_t bytes_read() const final { return lines_->bytes_read(); }

 protected:
  // Opens the piece's file at its start, where a header may be read.
  LinePieceReader(const DataFiles& files, const RowSource::Piece& piece)
      : lines_(files.Open<LineReader>(piece.file)), end_(piece.end) {}

  // Moves on to the piece's first line. A reader calls this once it has read the file's header.
  void SeekTo(const RowSource::Piece& piece) {
    if (piece.begin.offset > 0) lines_->Seek(piece.begin.offset, piece.begin.number);
  }

  LineReader& lines() const { return *lines_; }

 private:
  const std::shared_ptr<LineReader> lines_;
  const int64_t end_;
};

// A source whose rows start at the starts of lines, so that a file can be cut at any byte.
class LineSource : public RowSource {
 public:
  using RowSource::RowSource;

  // A file that is gzipped or in another encoding stays one piece.
  std::vector<Piece> PiecesOf(size_t file, int64_t piece_bytes) const final;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_LINE_SOURCE_H_
