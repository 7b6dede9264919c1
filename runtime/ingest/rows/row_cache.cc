// The files are cut into pieces, which the crew parses into parts, a round at a time. The leader
// then joins the parts in order. A piece is taken to start at a line's start, which is wrong inside
// a quoted cell, so the leader keeps a part only if it starts where the one before it ended. It
// parses any other piece itself, and any that failed, to raise the error with its line.

#include "runtime/ingest/rows/row_cache.h"

#include <omp.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <random>
#include <vector>

#include "absl/strings/str_format.h"
#include "comm/group/plain_collectives.h"
#include "runtime/ingest/rows/cache_builder.h"
#include "runtime/ingest/rows/row_file.h"
#include "runtime/io/output_file.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// Goes up when the file's layout changes, or when a parser reads the same text in another way.
constexpr int kCacheVersion = 2;
constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

// What is asked for.
std::string RequestOf(const Source& source, const RowFormat& format) {
  std::string request =
      absl::StrCat(kCacheVersion, " ", source.reader_version(), "\n", source.encoding(), "\n",
                   format.skips_bad_rows ? "skip\n" : "\n", format.recipe);
  for (const fs::path& file : source.files())
    absl::StrAppend(&request, "\n", fs::absolute(file).lexically_normal().string());
  return request;
}

// And the state of the files. A copy or a restore can keep the time of writing, but not of change.
std::string KeyOf(const Source& source, const RowFormat& format) {
  std::string key = RequestOf(source, format);
  const auto add = [&](const fs::path& file) {
    struct stat status{};
    if (stat(file.c_str(), &status) != 0 || IsPipe(file)) status.st_ino = std::random_device()();
    absl::StrAppend(&key, "\n", status.st_ino, " ", status.st_size);
    for (const timespec time : {status.st_mtim, status.st_ctim})
      absl::StrAppend(&key, " ", time.tv_sec, ".", time.tv_nsec);
  };
  for (const fs::path& file : source.files()) {
    add(file);
    if (format.companion_of) add(format.companion_of(file));
  }
  return key;
}

bool IsTrueOnAnyRank(Communicator& communicator, bool mine) {
  return std::ranges::count(AllGatherStructs<int64_t>(communicator, {mine ? 1 : 0}), 1) > 0;
}

// The rows that start in a stretch of a file.
struct Piece {
  size_t file;
  int64_t begin;
  int64_t end;
  // Of all the files, before the piece.
  int64_t bytes_before;
};

class Build {
 public:
  Build(const Source& source, const RowFormat& format, const CacheOptions& options,
        const CacheBuilder& cache_builder, const std::string& key)
      : source_(source),
        format_(format),
        options_(options),
        cache_builder_(cache_builder),
        key_(key) {
    if (!cache_builder.hands().empty()) CutIntoPieces();
    if (cache_builder.leads()) writer_.emplace(path(), format.measured_ids);
  }

  fs::path path() const { return cache_builder_.folder() / "all"; }

  void Run(Communicator& communicator) {
    const size_t round_size = 2 * cache_builder_.hands().size();
    for (size_t begin = 0, end = 0; IsTrueOnAnyRank(communicator, end < pieces_.size());
         begin = end) {
      end = std::min(begin + round_size, pieces_.size());
      if (is_shared_out_) ParseParts(communicator.rank(), begin, end);
      communicator.Barrier();
      for (size_t i = begin; writer_.has_value() && i < end; ++i) Join(i, *writer_);
    }
    if (writer_.has_value()) {
      writer_->Drain(joined_);
      if (writer_->size() == 0) throw NoRows(source_, joined_.summary());
      writer_->Finish(key_, joined_.summary());
      SyncPath(path());
    }
    communicator.Barrier();
  }

 private:
  void CutIntoPieces() {
    const Files& files = source_.files();
    const bool has_help = cache_builder_.hands().size() > 1 && std::ranges::none_of(files, IsPipe);
    int64_t bytes_before = 0;
    for (size_t file = 0; file < files.size(); ++file) {
      const int64_t size = SizeOfFile(files[file]);
      const bool cuts = has_help && !format_.is_binary && size > options_.piece_bytes &&
                        source_.Open(file)->CanSeek();
      const int64_t count = cuts ? (size - 1) / options_.piece_bytes + 1 : 1;
      for (int64_t i = 0; i < count; ++i) {
        const int64_t begin = size / count * i;
        pieces_.push_back(
            {file, begin, i + 1 < count ? begin + size / count : kToTheEnd, bytes_before + begin});
      }
      bytes_before += size;
    }
    is_shared_out_ = has_help && pieces_.size() > 1;
  }

  fs::path PartOf(size_t piece) const {
    return cache_builder_.folder() / absl::StrCat("part-", piece);
  }

  void ParseParts(int rank, size_t begin, size_t end) const {
    std::vector<size_t> mine;
    for (size_t i = begin; i < end; ++i) {
      if (cache_builder_.hands()[i % cache_builder_.hands().size()] == rank) mine.push_back(i);
    }
#pragma omp parallel for schedule(dynamic)
    for (const size_t i : mine) {
      try {
        ParsePart(i);
      } catch (const std::exception&) {
        std::error_code ignored;
        fs::remove(PartOf(i), ignored);
      }
    }
  }

  void ParsePart(size_t i) const {
    const Piece& piece = pieces_[i];
    RowReader reader(source_, piece.file, format_);
    if (piece.begin > 0) reader.lines().Seek(piece.begin, /*lines_before=*/0);
    const int64_t begin = reader.lines().offset();
    RowBuilder rows;
    RowFileWriter part(PartOf(i), /*measured_ids=*/0);
    reader.Read(
        rows,
        [&] {
          part.Drain(rows);
          if (omp_get_thread_num() == 0) Report(piece, reader);
        },
        piece.end);
    part.Drain(rows);
    RowSummary summary = rows.summary();
    summary.text_begin = begin;
    summary.text_end = reader.lines().offset();
    summary.text_lines = reader.lines().line_number();
    part.Finish(key_, std::move(summary));
  }

  void Join(size_t i, RowFileWriter& writer) {
    const Piece& piece = pieces_[i];
    if (piece.begin == 0) lines_joined_ = 0;
    const std::shared_ptr<const Rows> part = OpenRowFile(PartOf(i), key_);
    fs::remove(PartOf(i));
    if (part == nullptr || (piece.begin > 0 && part->summary().text_begin != offset_joined_))
      return ParseInPlace(piece, writer);

    const RowBuilder::Renumbering numbers = joined_.Absorb(part->summary(), lines_joined_);
    if (format_.check) format_.check(joined_.summary());
    for (int64_t row = 0; row < part->size(); ++row) {
      joined_.Append((*part)[row], numbers);
      if (joined_.is_full()) writer.Drain(joined_);
    }
    offset_joined_ = part->summary().text_end;
    lines_joined_ += part->summary().text_lines;
  }

  void ParseInPlace(const Piece& piece, RowFileWriter& writer) {
    RowReader reader(source_, piece.file, format_);
    if (piece.begin > 0) reader.lines().Seek(offset_joined_, lines_joined_);
    reader.Read(
        joined_,
        [&] {
          writer.Drain(joined_);
          Report(piece, reader);
        },
        piece.end);
    offset_joined_ = reader.lines().offset();
    lines_joined_ = reader.lines().line_number();
  }

  void Report(const Piece& piece, const RowReader& reader) const {
    const int64_t bytes = piece.bytes_before - piece.begin + reader.lines().bytes_read();
    if (options_.progress) options_.progress(bytes);
  }

  const Source& source_;
  const RowFormat& format_;
  const CacheOptions& options_;
  const CacheBuilder& cache_builder_;
  const std::string& key_;
  std::vector<Piece> pieces_;
  bool is_shared_out_ = false;

  // The leader's.
  std::optional<RowFileWriter> writer_;
  RowBuilder joined_;
  int64_t offset_joined_ = 0;
  int64_t lines_joined_ = 0;
};

}  // namespace

std::shared_ptr<const Rows> LoadRows(Communicator& communicator, const Source& source,
                                     const RowFormat& format, const CacheOptions& options) {
  const std::string key = KeyOf(source, format);
  const std::string name =
      options.name.empty()
          ? absl::StrFormat("%08x", Checksum().Add(RequestOf(source, format)).value())
          : options.name;
  const fs::path path = options.folder / (name + ".rows");
  std::shared_ptr<const Rows> rows = OpenRowFile(path, key, [&] {
    if (options.on_damage) options.on_damage(path);
  });
  if (!IsTrueOnAnyRank(communicator, rows == nullptr)) return rows;

  const CacheBuilder cache_builder(communicator, options.folder, key,
                                   /*take_part=*/rows == nullptr);
  Build build(source, format, options, cache_builder, key);
  build.Run(communicator);
  // Before it has its name, which another job may give to another file at any time.
  if (rows == nullptr) rows = OpenRowFile(build.path(), key);
  if (rows == nullptr) throw Failure(build.path().string(), ": cannot read what was just written");
  communicator.Barrier();
  if (cache_builder.leads()) Rename(build.path(), path);
  return rows;
}

}  // namespace lockstep
