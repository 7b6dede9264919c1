#include "runtime/ingest/text/line_source.h"

namespace lockstep {

std::vector<RowSource::Piece> LineSource::PiecesOf(size_t file, int64_t piece_bytes) const {
  const int64_t size = SizeOfFile(files().paths()[file]);
  const bool cuts = size > piece_bytes && files().Open<LineReader>(file)->CanSeek();
  const int64_t count = cuts ? (size - 1) / piece_bytes + 1 : 1;
  std::vector<Piece> pieces(count, {.file = file});
  for (int64_t i = 1; i < count; ++i) pieces[i - 1].end = pieces[i].begin.offset = size / count * i;
  return pieces;
}

}  // namespace lockstep
