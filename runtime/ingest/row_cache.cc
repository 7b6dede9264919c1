// The threads of all ranks encode the source's pieces into part files, a round at a time. The
// leader then joins the parts in order. A piece may start in the wrong place, such as inside a
// quoted cell, so the leader keeps a part only if it starts where the one before it ended. It reads
// any other piece again itself, and also any that failed, to raise the error with its true place.

#include "runtime/ingest/row_cache.h"

#include <omp.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/str_format.h"
#include "comm/group/plain_collectives.h"
#include "runtime/ingest/cache_builder.h"
#include "runtime/ingest/row_file.h"
#include "runtime/io/output_file.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// Goes up when the file's layout changes, or when the same files would give other rows.
constexpr int kCacheVersion = 5;

// Describes the files and how they are read, but not what is in them.
std::string RequestOf(const DataFiles& files, const RowFormat& format) {
  std::string request =
      absl::StrCat(kCacheVersion, " ", files.reader_version(), "\n", files.encoding(), "\n",
                   format.skips_bad_rows ? "skip\n" : "\n", format.recipe);
  for (const fs::path& file : files.paths())
    absl::StrAppend(&request, "\n", fs::absolute(file).lexically_normal().string());
  return request;
}

class Build {
 public:
  Build(const RowSource& source, const RowFormat& format, const CacheOptions& options,
        const CacheBuilder& cache_builder, const std::string& key)
      : source_(source),
        format_(format),
        options_(options),
        cache_builder_(cache_builder),
        key_(key) {
    if (!cache_builder.workers().empty()) CutIntoPieces();
    if (cache_builder.leads()) writer_.emplace(path());
  }

  fs::path path() const { return cache_builder_.folder() / "all"; }

  void Run(Communicator& communicator) {
    const size_t round_size = 2 * cache_builder_.workers().size();
    for (size_t begin = 0, end = 0; IsTrueOnAnyRank(communicator, end < pieces_.size());
         begin = end) {
      end = std::min(begin + round_size, pieces_.size());
      if (is_shared_out_) ParseParts(communicator.rank(), begin, end);
      communicator.Barrier();
      for (size_t i = begin; writer_.has_value() && i < end; ++i) Join(i, *writer_);
    }
    if (writer_.has_value()) {
      writer_->Drain(joined_);
      if (writer_->size() == 0) throw NoRows(source_.files(), joined_.summary());
      writer_->Finish(key_, joined_.summary());
      SyncPath(path());
    }
    communicator.Barrier();
  }

 private:
  void CutIntoPieces() {
    const Files& files = source_.files().paths();
    const bool has_help =
        cache_builder_.workers().size() > 1 && std::ranges::none_of(files, IsPipe);
    for (size_t file = 0; file < files.size(); ++file) {
      if (has_help) {
        std::ranges::copy(source_.PiecesOf(file, options_.piece_bytes),
                          std::back_inserter(pieces_));
      } else {
        pieces_.push_back({.file = file});
      }
    }
    is_shared_out_ = has_help && pieces_.size() > 1;
  }

  fs::path PartOf(size_t piece) const {
    return cache_builder_.folder() / absl::StrCat("part-", piece);
  }

  void ParseParts(int rank, size_t begin, size_t end) const {
    std::vector<size_t> mine;
    for (size_t i = begin; i < end; ++i) {
      if (cache_builder_.workers()[i % cache_builder_.workers().size()] == rank) mine.push_back(i);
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
    RowBuilder rows;
    RowFileWriter part(PartOf(i));
    const auto [begin, end] = EncodePiece(source_, pieces_[i], format_, rows, [&](int64_t bytes) {
      part.Drain(rows);
      if (omp_get_thread_num() == 0) Report(bytes);
    });
    part.Drain(rows);
    RowSummary summary = rows.summary();
    summary.piece_begin = begin;
    summary.piece_end = end;
    part.Finish(key_, std::move(summary));
  }

  void Join(size_t i, RowFileWriter& writer) {
    const RowSource::Piece& piece = pieces_[i];
    const bool starts_file = piece.begin.offset == 0;
    if (starts_file) joined_to_ = {};
    const std::shared_ptr<const Rows> part = OpenRowFile(PartOf(i), key_);
    fs::remove(PartOf(i));
    if (part == nullptr || (!starts_file && part->summary().piece_begin != joined_to_.offset)) {
      const auto drain = [&](int64_t bytes) {
        Drain(writer);
        Report(bytes);
      };
      joined_to_ =
          EncodePiece(source_, {piece.file, joined_to_, piece.end}, format_, joined_, drain).end;
      return;
    }

    const RowBuilder::Renumbering numbers = joined_.Absorb(part->summary(), joined_to_.number);
    if (format_.check) format_.check(joined_.summary());
    for (int64_t row = 0; row < part->size(); ++row) {
      joined_.Append((*part)[row], numbers);
      if (joined_.is_full()) Drain(writer);
    }
    joined_to_.offset = part->summary().piece_end.offset;
    joined_to_.number += part->summary().piece_end.number;
  }

  void Drain(RowFileWriter& writer) {
    writer.Drain(joined_);
    StartSync(path());
  }

  void Report(int64_t bytes) const {
    if (options_.progress) options_.progress(bytes);
  }

  const RowSource& source_;
  const RowFormat& format_;
  const CacheOptions& options_;
  const CacheBuilder& cache_builder_;
  const std::string& key_;
  std::vector<RowSource::Piece> pieces_;
  bool is_shared_out_ = false;

  // Only the leader uses these.
  std::optional<RowFileWriter> writer_;
  RowBuilder joined_;
  // Where the joined rows end, in the current file.
  ReadPosition joined_to_;
};

}  // namespace

CacheEntry FindCacheEntry(const RowSource& source, const RowFormat& format,
                          const CacheOptions& options, std::string_view extension) {
  std::string key = RequestOf(source.files(), format);
  const std::string name =
      options.name.empty() ? absl::StrFormat("%08x", Checksum().Add(key).value()) : options.name;
  for (size_t file = 0; file < source.files().paths().size(); ++file)
    absl::StrAppend(&key, "\n", source.StateOf(file));
  return {options.folder / absl::StrCat(name, extension), key};
}

std::shared_ptr<const Rows> LoadRows(Communicator& communicator, const DataFiles& files,
                                     const RowFormat& format, const CacheOptions& options) {
  const std::unique_ptr<RowSource> source = format.source_of(files);
  const auto [path, key] = FindCacheEntry(*source, format, options, ".rows");
  std::shared_ptr<const Rows> rows = OpenRowFile(path, key, [&] {
    if (options.on_damage) options.on_damage(path);
  });
  if (!IsTrueOnAnyRank(communicator, rows == nullptr)) return rows;

  const CacheBuilder cache_builder(communicator, options.folder, key,
                                   /*take_part=*/rows == nullptr);
  Build build(*source, format, options, cache_builder, key);
  build.Run(communicator);
  // Opened before it is renamed, since another job may replace the file of that name at any time.
  if (rows == nullptr) rows = OpenRowFile(build.path(), key);
  if (rows == nullptr) throw Failure(build.path().string(), ": cannot read what was just written");
  communicator.Barrier();
  if (cache_builder.leads()) Rename(build.path(), path);
  return rows;
}

}  // namespace lockstep
