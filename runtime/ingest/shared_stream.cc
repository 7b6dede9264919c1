// Ranks take turns to parse a file's pieces, and all-gather the encoded rows. A rank that is alone
// shares the pieces among its threads instead. A piece may start in the wrong place, such as inside
// a quoted cell. Every rank reads such a piece again itself, and also any that failed, to raise the
// error with its true place.

#include "runtime/ingest/shared_stream.h"

#include <omp.h>

#include <algorithm>
#include <string>
#include <vector>

#include "comm/group/plain_collectives.h"
#include "runtime/ingest/archive.h"

namespace lockstep {
namespace {

// These bound the memory of a round of pieces, however many ranks there are.
constexpr size_t kMostPiecesInARound = 16;
constexpr size_t kLargestParsedPiece = 32 << 20;

struct ParsedChunk {
  std::vector<int32_t> words;
  std::vector<int64_t> starts;
  std::vector<int64_t> gaps;
  Names kept;
};

struct ParsedPiece {
  RowSummary summary;
  std::vector<ParsedChunk> chunks;

  template <typename Archive>
  void Walk(Archive& archive) {
    summary.Walk(archive);
    archive.List(chunks, [&](ParsedChunk& chunk) {
      archive.Numbers(chunk.words);
      archive.Numbers(chunk.starts);
      archive.Numbers(chunk.gaps);
      archive.List(chunk.kept, [&](std::string& cell) { archive.Text(cell); });
    });
  }
};

// The bytes of a ParsedPiece, or none if the piece has an error or is too large.
std::string ParseToShare(const RowSource& source, const RowSource::Piece& piece,
                         const RowFormat& format) {
  ParsedPiece parsed;
  RowBuilder rows;
  size_t bytes = 0;
  const auto drain = [&](int64_t /*progress*/) {
    const Rows chunk = rows.chunk();
    bytes += chunk.words().size_bytes() + chunk.starts().size_bytes();
    for (const std::string& cell : rows.kept()) bytes += sizeof(std::string) + cell.size();
    if (bytes > kLargestParsedPiece) throw Failure("the piece is too large to share");
    parsed.chunks.push_back({{chunk.words().begin(), chunk.words().end()},
                             {chunk.starts().begin(), chunk.starts().end()},
                             rows.gaps(),
                             rows.kept()});
    rows.ClearChunk();
  };
  try {
    const auto [begin, end] = EncodePiece(source, piece, format, rows, drain);
    drain(0);
    parsed.summary = rows.summary();
    parsed.summary.piece_begin = begin;
    parsed.summary.piece_end = end;
  } catch (const std::exception&) {
    return "";
  }
  ArchiveWriter archive;
  parsed.Walk(archive);
  return std::move(archive.bytes);
}

// Joins pieces in order into the chunks that one reader of all of them would have made.
class PieceJoiner {
 public:
  PieceJoiner(const RowSource& source, const RowFormat& format,
              const std::function<void(const RowBuilder&)>& visit)
      : source_(source), format_(format), visit_(visit) {}

  void Join(const RowSource::Piece& piece, std::string_view bytes, const ReadProgress& progress) {
    const bool starts_file = piece.begin.offset == 0;
    if (starts_file) joined_to_ = {};
    ParsedPiece parsed;
    ArchiveReader archive{bytes};
    parsed.Walk(archive);
    if (!archive.is_whole || (!starts_file && parsed.summary.piece_begin != joined_to_.offset)) {
      const auto drain = [&](int64_t read) {
        Visit();
        progress(read);
      };
      joined_to_ =
          EncodePiece(source_, {piece.file, joined_to_, piece.end}, format_, rows_, drain).end;
      return;
    }
    const RowBuilder::Renumbering numbers = rows_.Absorb(parsed.summary, joined_to_.number);
    if (format_.check) format_.check(rows_.summary());
    for (const ParsedChunk& chunk : parsed.chunks) Append(chunk, numbers);
    joined_to_ = {parsed.summary.piece_end.offset,
                  joined_to_.number + parsed.summary.piece_end.number};
  }

  RowSummary Finish() {
    if (count_ + rows_.size() == 0 && !format_.may_be_empty)
      throw NoRows(source_.files(), rows_.summary());
    Visit();
    return rows_.summary();
  }

 private:
  void Append(const ParsedChunk& chunk, const RowBuilder::Renumbering& numbers) {
    const Rows rows(nullptr, chunk.words, chunk.starts, {});
    auto gap = chunk.gaps.begin();
    auto kept = chunk.kept.begin();
    for (int64_t row = 0; row < rows.size() || gap != chunk.gaps.end();) {
      if (gap != chunk.gaps.end() && *gap == row) {
        rows_.AppendGap();
        ++gap;
      } else {
        rows_.Append(rows[row++], numbers);
      }
      for (size_t i = 0; i < format_.kept_columns.size(); ++i) rows_.Keep(*kept++);
      if (rows_.is_full()) Visit();
    }
  }

  void Visit() {
    count_ += rows_.size();
    visit_(rows_);
    rows_.ClearChunk();
  }

  const RowSource& source_;
  const RowFormat& format_;
  const std::function<void(const RowBuilder&)>& visit_;
  RowBuilder rows_;
  int64_t count_ = 0;
  ReadPosition joined_to_;
};

// The copies of a file on several hosts might differ, which shows only if each rank reads all of
// its own.
bool SeeTheSameFiles(Communicator& communicator, const RowSource& source) {
  std::string mine;
  for (size_t file = 0; file < source.files().paths().size(); ++file) mine += source.StateOf(file);
  return !IsTrueOnAnyRank(communicator, BroadcastText(communicator, mine) != mine);
}

}  // namespace

RowSummary StreamRowsTogether(Communicator& communicator, const DataFiles& files,
                              const RowFormat& format,
                              const std::function<void(const RowBuilder&)>& visit,
                              const ReadProgress& progress, int64_t piece_bytes) {
  const bool is_alone = communicator.size() == 1;
  const int workers = is_alone ? omp_get_max_threads() : communicator.size();
  const std::unique_ptr<RowSource> source = workers > 1 ? format.source_of(files) : nullptr;
  std::vector<RowSource::Piece> pieces;
  if (source != nullptr && (is_alone ? std::ranges::none_of(files.paths(), IsPipe)
                                     : SeeTheSameFiles(communicator, *source))) {
    for (size_t file = 0; file < files.paths().size(); ++file)
      std::ranges::copy(source->PiecesOf(file, piece_bytes), std::back_inserter(pieces));
  }
  if (pieces.size() < 2) return StreamRows(files, format, visit, progress);

  PieceJoiner joiner(*source, format, visit);
  const size_t parsers = std::min<size_t>(workers, kMostPiecesInARound);
  for (size_t first = 0; first < pieces.size(); first += parsers) {
    const size_t end = std::min(first + parsers, pieces.size());
    std::vector<std::string> parsed(end - first);
    if (is_alone) {
#pragma omp parallel for schedule(static, 1)
      for (size_t i = first; i < end; ++i)
        parsed[i - first] = ParseToShare(*source, pieces[i], format);
    } else {
      const size_t mine = first + communicator.rank();
      parsed = AllGatherText(communicator,
                             mine < end ? ParseToShare(*source, pieces[mine], format) : "");
    }
    for (size_t i = first; i < end; ++i) joiner.Join(pieces[i], parsed[i - first], progress);
    progress(files.bytes() * static_cast<int64_t>(end) / std::ssize(pieces));
  }
  return joiner.Finish();
}

}  // namespace lockstep
