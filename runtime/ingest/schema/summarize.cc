// Each thread of each rank summarizes one stretch of the files, and the summaries are merged up a
// tree of ranks. A stretch may start in the wrong place, such as inside a quoted cell. If one does,
// or one fails, rank 0 reads all rows in order, which also gives an error its true place.

#include "runtime/ingest/schema/summarize.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <numeric>
#include <span>
#include <sstream>

#include "absl/strings/str_format.h"
#include "comm/group/plain_collectives.h"
#include "runtime/ingest/cache_builder.h"
#include "runtime/io/output_file.h"

namespace lockstep {
namespace {

// The columns share these limits, which bound the memory of a summary and the size of model.json.
constexpr int64_t kValuesInATable = 1 << 19;
constexpr int64_t kBinsInATable = 1 << 19;
constexpr int64_t kMostBins = 2048;
constexpr int64_t kBinsToSplitBy = 1 << 16;
constexpr int64_t kFewestKept = 64;

// The summary of some stretches of the files, and where their readers began and ended.
struct PartialSummary {
  struct Stretch {
    int64_t file;
    int64_t begin;
    int64_t end;
  };

  TableSummary table;
  std::vector<Stretch> stretches;
  bool has_failed = false;

  void Merge(const PartialSummary& later) {
    has_failed =
        has_failed || later.has_failed || later.table.columns.size() != table.columns.size();
    if (has_failed) return;
    table.rows += later.table.rows;
    table.day_order = std::max(table.day_order, later.table.day_order);
    for (size_t i = 0; i < table.columns.size(); ++i)
      table.columns[i].Merge(later.table.columns[i]);
    stretches.insert(stretches.end(), later.stretches.begin(), later.stretches.end());
  }

  bool IsSound() const {
    const auto leaves_gap = [](const Stretch& a, const Stretch& b) {
      return a.file == b.file && a.end != b.begin;
    };
    return !has_failed && std::ranges::adjacent_find(stretches, leaves_gap) == stretches.end();
  }

  template <typename Archive>
  void Walk(Archive& archive) {
    archive.Plain(has_failed);
    archive.Plain(table.rows);
    archive.Plain(table.day_order);
    archive.List(stretches, [&](Stretch& stretch) { archive.Plain(stretch); });
    archive.List(table.columns, [&](ColumnSummary& column) { column.Walk(archive); });
  }
  std::string ToBytes() {
    ArchiveWriter archive;
    Walk(archive);
    return std::move(archive.bytes);
  }
  static PartialSummary FromBytes(std::string_view bytes) {
    ArchiveReader archive{bytes};
    PartialSummary summary;
    summary.Walk(archive);
    return summary;
  }
};

class Summarizer {
 public:
  Summarizer(const RowSource& source, const RowFormat& format, const SummaryRequest& request,
             const CacheOptions& cache)
      : source_(source), format_(format), request_(request), cache_(cache) {
    for (size_t i = 0; i < request.names.size(); ++i) {
      const std::optional<ColumnKind> kind = request.kinds[i];
      const bool splits = request.hold_out.has_value() && request.hold_out->column == i;
      if (kind == ColumnKind::kIgnored && !splits) continue;
      positions_.push_back(i);
      kinds_.push_back(kind);
      const bool has_words = kind == ColumnKind::kCategorical || kind == ColumnKind::kList ||
                             kind == ColumnKind::kIndices;
      columns_.push_back({.name = request.names[i],
                          .asked_by = "the first file",
                          .is_numeric = !has_words,
                          .may_hold_dates = !has_words});
    }
  }

  // The summary of this rank's stretches. `workers` are its threads among those of all ranks.
  PartialSummary OfStretches(Range workers, int64_t all_workers) const {
    std::vector<RowSource::Piece> pieces;
    for (size_t file = 0; file < source_.files().paths().size(); ++file)
      std::ranges::copy(source_.PiecesOf(file, cache_.piece_bytes / 8), std::back_inserter(pieces));
    std::vector<std::optional<PartialSummary>> parts(workers.size());
#pragma omp parallel for schedule(dynamic)
    for (int64_t worker = workers.begin; worker < workers.end; ++worker) {
      const Range mine =
          ShardOf({0, std::ssize(pieces)}, static_cast<int>(worker), static_cast<int>(all_workers));
      if (mine.size() == 0) continue;
      PartialSummary& part = parts[worker - workers.begin].emplace(Empty());
      try {
        for (int64_t i = mine.begin; i < mine.end;) {
          RowSource::Piece stretch = pieces[i];
          for (; i < mine.end && pieces[i].file == stretch.file; ++i) stretch.end = pieces[i].end;
          Add(stretch, worker == 0 ? std::min(all_workers, std::ssize(pieces)) : 0,
              /*in_order=*/false, part);
        }
      } catch (const std::exception&) {
        part.has_failed = has_failed_ = true;
      }
    }
    std::optional<PartialSummary> first = std::exchange(parts[0], std::nullopt);
    PartialSummary all = first.has_value() ? std::move(*first) : Empty();
    for (const std::optional<PartialSummary>& part : parts) {
      if (part.has_value()) all.Merge(*part);
    }
    return all;
  }

  PartialSummary InOrder() const {
    has_failed_ = false;
    PartialSummary all = Empty();
    for (size_t file = 0; file < source_.files().paths().size(); ++file)
      Add({.file = file}, /*pace=*/1, /*in_order=*/true, all);
    return all;
  }

 private:
  PartialSummary Empty() const {
    const int64_t count = std::max<int64_t>(std::ssize(columns_), 1);
    const int64_t values = std::max(kValuesInATable / count, kFewestKept);
    PartialSummary summary;
    summary.table.columns.assign(
        request_.names.size(),
        ColumnSummary(values, std::clamp(kBinsInATable / count, kFewestKept, kMostBins)));
    for (const size_t column : request_.id_columns)
      summary.table.columns[column] = ColumnSummary(kMostListedIds, kMostBins);
    if (request_.hold_out.has_value())
      summary.table.columns[request_.hold_out->column] = ColumnSummary(values, kBinsToSplitBy);
    return summary;
  }

  // Progress is reported as `pace` times this reader's own, or not at all if that is 0.
  void Add(const RowSource::Piece& piece, int64_t pace, bool in_order,
           PartialSummary& summary) const {
    const DataFiles& files = source_.files();
    const std::unique_ptr<RowSource::Reader> reader = source_.Open(piece, columns_);
    const CellStyle style{reader->decimal_mark(), files.reader_version()};
    std::vector<CellReader> cell_readers(columns_.size() + 1, CellReader(style));
    const int64_t begin = reader->position().offset;
    const auto report = [&] {
      if (pace > 0 && cache_.progress)
        cache_.progress(pace * (files.bytes_before(piece.file) + reader->bytes_read()));
    };
    const bool needs_rows =
        in_order || request_.hold_out.has_value() || request_.needed.has_value();
    while (!needs_rows && !reader->AtEnd() && !has_failed_ &&
           AddColumns(*reader, cell_readers.back(), summary.table))
      report();
    RowBuilder unused;
    for (int64_t row = 1; !reader->AtEnd() && !has_failed_; ++row) {
      const Place place{static_cast<int64_t>(piece.file), reader->position().number + 1};
      try {
        if (const Cells* cells = reader->Read(unused)) AddRow(*cells, cell_readers, summary.table);
      } catch (const FileError&) {
        throw;
      } catch (const Error& error) {
        if (!format_.skips_bad_rows) throw FileError(files.Where(place), error.what());
      }
      if (row % RowBuilder::kChunkRows == 0) report();
    }
    summary.stretches.push_back(
        {static_cast<int64_t>(piece.file), begin, reader->position().offset});
  }

  DayOrder FindOrder(TableSummary& table) const {
    if (table.day_order == DayOrder::kUnknown) table.day_order = request_.day_order;
    if (table.day_order == DayOrder::kUnknown) table.day_order = source_.FindDayOrder(columns_);
    if (table.day_order == DayOrder::kUnknown) table.day_order = request_.usual_day_order;
    return table.day_order;
  }

  // Adds some rows a column at a time. Returns false if the file is not stored that way.
  bool AddColumns(RowSource::Reader& file, CellReader& reader, TableSummary& table) const {
    const int64_t rows = file.CountCells([&](size_t i, const Cell& cell, int64_t count) {
      const std::optional<ColumnKind> kind = kinds_[i];
      ColumnSummary& column = table.columns[positions_[i]];
      if (kind == ColumnKind::kIndices) return column.AddIndices(cell, count, reader);
      column.Prepare(cell, kind, reader);
      column.AddPrepared(cell, count, kind == ColumnKind::kList, reader,
                         [&] { return FindOrder(table); });
    });
    table.rows += rows;
    return rows > 0;
  }

  // Each column has a reader, so that all cells are read before the first is counted, and the
  // columns' cache misses overlap.
  void AddRow(const Cells& cells, std::span<CellReader> readers, TableSummary& table) const {
    const auto order = [&] { return FindOrder(table); };
    const auto cell_of = [&](size_t column) {
      return readers[0].Read(
          cells[std::ranges::lower_bound(positions_, column) - positions_.begin()],
          /*reads_dates=*/true);
    };
    const std::optional<HoldOutRule>& rule = request_.hold_out;
    if (rule.has_value() && rule->HoldsOut(cell_of(rule->column), order)) return;
    if (request_.needed.has_value() && cell_of(*request_.needed).type == CellType::kEmpty) return;
    ++table.rows;
    const std::span<const size_t> positions = positions_;
    const std::span<const std::optional<ColumnKind>> kinds = kinds_;
    const std::span<ColumnSummary> columns = table.columns;
    for (size_t i = 0; i < positions.size(); ++i)
      columns[positions[i]].Prepare(cells[i], kinds[i], readers[i]);
    for (size_t i = 0; i < positions.size(); ++i) {
      if (kinds[i] == ColumnKind::kIndices) {
        columns[positions[i]].AddIndices(cells[i], /*count=*/1, readers[i]);
        continue;
      }
      columns[positions[i]].AddPrepared(cells[i], /*count=*/1, kinds[i] == ColumnKind::kList,
                                        readers[i], order);
    }
  }

  const RowSource& source_;
  const RowFormat& format_;
  const SummaryRequest& request_;
  const CacheOptions& cache_;
  // The columns that are read, with the position and the kind that each has in the request.
  std::vector<Column> columns_;
  std::vector<size_t> positions_;
  ChosenKinds kinds_;
  // Lets the other threads give up once one has failed.
  mutable std::atomic<bool> has_failed_ = false;
};

// Leaves the summary of all ranks on rank 0.
void MergeOverRanks(Communicator& communicator, PartialSummary& summary) {
  const int rank = communicator.rank();
  for (int step = 1; step < communicator.size(); step *= 2) {
    const bool sends = rank % (2 * step) == step;
    const bool receives = rank % (2 * step) == 0 && rank + step < communicator.size();
    const std::string mine = sends ? summary.ToBytes() : "";
    const std::vector<int64_t> sizes = AllGatherStructs<int64_t>(communicator, {std::ssize(mine)});
    const int64_t size = sizes[receives ? rank + step : rank];
    const Tensor words = Tensor::Zeros({size / 8 + 1}, {DType::kInt64});
    char* const bytes = reinterpret_cast<char*>(words.bytes());
    mine.copy(bytes, mine.size());
    const auto message_if = [&](bool holds, int peer) {
      return holds ? std::vector<Message>{{peer, words}} : std::vector<Message>();
    };
    communicator.AllToAll(Device::kCpu, message_if(sends, rank - step),
                          message_if(receives, rank + step));
    if (receives) summary.Merge(PartialSummary::FromBytes({bytes, static_cast<size_t>(size)}));
  }
}

std::string DescribeRequest(const SummaryRequest& request) {
  std::string text = absl::StrCat("\nsummary ", static_cast<int>(request.day_order),
                                  static_cast<int>(request.usual_day_order), " ",
                                  request.needed.value_or(SIZE_MAX), " ");
  for (const std::optional<ColumnKind> kind : request.kinds)
    text += kind.has_value() ? static_cast<char>('0' + static_cast<int>(*kind)) : '?';
  for (const size_t column : request.id_columns) absl::StrAppend(&text, " id ", column);
  if (const std::optional<HoldOutRule>& rule = request.hold_out)
    absl::StrAppendFormat(&text, " %d %d %a", rule->column, rule->has_dates, rule->threshold);
  return text;
}

// A cache holds the summary's bytes, after their checksum together with the key's.
std::string SealOf(const std::string& key, std::string_view bytes) {
  return absl::StrFormat("%08x%08x", Checksum().Add(key).value(), Checksum().Add(bytes).value());
}

// The summary's bytes, or none if the cache is absent, stale or damaged.
std::string ReadCachedSummary(const CacheEntry& entry) {
  std::ostringstream file;
  file << std::ifstream(entry.path, std::ios::binary).rdbuf();
  const std::string_view contents = file.view();
  const std::string_view bytes = contents.substr(std::min(contents.size(), SealOf("", "").size()));
  return contents.starts_with(SealOf(entry.key, bytes)) ? std::string(bytes) : "";
}

}  // namespace

bool HoldOutRule::HoldsOut(const TypedCell& cell, absl::FunctionRef<DayOrder()> order) const {
  if (cell.type == CellType::kDate && has_dates)
    return cell.date.In(cell.date.is_ambiguous() ? order() : DayOrder::kUnknown) >= threshold;
  if (cell.type != CellType::kWhole && cell.type != CellType::kFraction) return false;
  return (has_dates ? TimeOfNumber(cell.number) : cell.number) >= threshold;
}

TableSummary Summarize(Communicator& communicator, const DataFiles& files, RowFormat format,
                       const SummaryRequest& request, const CacheOptions& cache) {
  format.recipe += DescribeRequest(request);
  const std::unique_ptr<RowSource> source = format.source_of(files);
  const CacheEntry entry = FindCacheEntry(*source, format, cache, ".summary");
  const bool leads = communicator.rank() == 0;
  const bool caches = leads && !cache.folder.empty();
  std::string bytes = BroadcastText(communicator, caches ? ReadCachedSummary(entry) : "");
  if (!bytes.empty()) return PartialSummary::FromBytes(bytes).table;

  const CacheBuilder cache_builder(communicator, cache.folder, entry.key, /*take_part=*/caches);
  const std::vector<int64_t> threads =
      AllGatherStructs<int64_t>(communicator, {omp_get_max_threads()});
  const int64_t first = std::reduce(threads.begin(), threads.begin() + communicator.rank());
  const Summarizer summarizer(*source, format, request, cache);
  PartialSummary summary = summarizer.OfStretches({first, first + threads[communicator.rank()]},
                                                  std::reduce(threads.begin(), threads.end()));
  MergeOverRanks(communicator, summary);
  if (leads && !summary.IsSound()) summary = summarizer.InOrder();
  if (leads) bytes = summary.ToBytes();
  if (caches) {
    const std::filesystem::path written = cache_builder.folder() / "summary";
    if (!(std::ofstream(written, std::ios::binary) << SealOf(entry.key, bytes) << bytes).flush())
      throw WriteError(written);
    std::filesystem::rename(written, entry.path);
  }
  if (communicator.size() > 1) bytes = BroadcastText(communicator, bytes);
  return leads ? std::move(summary.table) : PartialSummary::FromBytes(bytes).table;
}

}  // namespace lockstep
