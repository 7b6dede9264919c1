#include "runtime/ingest/arrow/parquet_source.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <utility>

#include "runtime/ingest/arrow/arrow_reader.h"
#include "runtime/ingest/arrow/parquet_file.h"
#include "runtime/ingest/file_lists.h"

namespace lockstep {
namespace {

bool HasAllOf(const Names& names, const std::vector<Column>& columns) {
  return FirstMissing(columns, FindColumns(names, columns)) == nullptr;
}

}  // namespace

bool IsParquetFile(const std::filesystem::path& path) {
  const std::string extension = ExtensionOf(path);
  // A gzipped file is left to the text readers, which say what is wrong with it.
  if (path.extension() != ".gz" && (extension == ".parquet" || extension == ".pq")) return true;
  if (!StampOf(path).has_value()) return false;
  std::array<char, 64> bytes{};
  std::ifstream file(path, std::ios::binary);
  const std::string_view start(bytes.data(), file.read(bytes.data(), bytes.size()).gcount());
  // A CSV header may begin with "PAR1" too, but it has no control characters.
  return (start.starts_with("PAR1") || start.starts_with("PARE")) &&
         std::ranges::any_of(
             start, [](unsigned char c) { return c < ' ' && c != '\t' && c != '\n' && c != '\r'; });
}

ParquetSource::ParquetSource(const DataFiles& files, Names names)
    : RowSource(files), names_(std::move(names)) {}

std::shared_ptr<const ArrowTable> ParquetSource::FileAt(size_t file) const {
  if (files().table() != nullptr) return files().table();
  const std::filesystem::path& path = files().paths()[file];
  if (IsPipe(path))
    throw FileError(path,
                    "Parquet is read from its end, so it cannot be a pipe; save it as a file");
  const std::lock_guard lock(last_file_mutex_);
  if (last_file_ == nullptr || last_file_->path() != path)
    last_file_ = files().Open<ParquetFile>(file);
  return last_file_;
}

Names ParquetSource::NamesIn(const ArrowTable& file, const std::vector<Column>& columns) const {
  Names names = file.names();
  if (names_.empty() || (names_ != NumberedNames(names_.size()) && HasAllOf(names, columns)))
    return names;
  Names expected = names_;
  const size_t count = names.size() - std::ranges::count(names, "");
  // A file to predict may leave out the label.
  const auto optional = std::ranges::find(columns, false, &Column::required);
  if (count + 1 == expected.size() && optional != columns.end())
    std::erase(expected, optional->name);
  if (count != expected.size()) {
    throw FileError(file.path(), "the table has ", count, " columns, and those expected are these ",
                    names_.size(), ": ", ListOf(names_));
  }
  auto next = expected.begin();
  for (std::string& name : names) {
    if (!name.empty()) name = *next++;
  }
  return names;
}

std::vector<RowSource::Piece> ParquetSource::PiecesOf(size_t file, int64_t piece_bytes) const {
  const std::shared_ptr<const ArrowTable> opened = FileAt(file);
  std::vector<Piece> pieces = {{.file = file}};
  double bytes = 0;
  for (size_t i = 0; i < opened->row_groups().size(); ++i) {
    const LockstepRowGroup& group = opened->row_groups()[i];
    if (group.rows == 0) continue;
    if (bytes >= static_cast<double>(piece_bytes)) {
      pieces.back().end = opened->starts()[i];
      pieces.push_back({.file = file, .begin = {.offset = opened->starts()[i]}});
      bytes = 0;
    }
    // An encoded cell may take almost no room, but it is as much work as a few bytes of text.
    constexpr double kBytesOfACell = 4;
    const double cells =
        static_cast<double>(group.rows) * static_cast<double>(opened->names().size());
    bytes += std::max(static_cast<double>(group.bytes), kBytesOfACell * cells);
  }
  return pieces;
}

std::unique_ptr<RowSource::Reader> ParquetSource::Open(const Piece& piece,
                                                       const std::vector<Column>& columns) const {
  const std::shared_ptr<const ArrowTable> file = FileAt(piece.file);
  return std::make_unique<ArrowPieceReader>(file, NamesIn(*file, columns), piece, columns,
                                            ArrowPieceReader::Unsupported::kIsAnError);
}

TabularSample ParquetSource::EmptySampleOf(size_t file) const {
  const std::shared_ptr<const ArrowTable> opened = FileAt(file);
  std::vector<Column> expected;
  expected.reserve(names_.size());
  for (const std::string& name : names_) expected.push_back({name});
  TabularSample sample{.where = opened->path(),
                       .names = NamesIn(*opened, expected),
                       .reader_version = files().reader_version()};
  if (sample.names.empty()) throw FileError(sample.where, "the table has no columns");
  for (size_t i = 0; i < sample.names.size(); ++i) {
    if (!sample.names[i].empty() && !ArrowColumn(opened->SchemaOf(i)).unsupported().empty())
      sample.unsupported.push_back(sample.names[i]);
  }
  for (const std::string& key : PartitionKeysOf(files().paths())) {
    const auto is_key = [&](const std::string& name) { return FoldCase(name) == FoldCase(key); };
    if (std::ranges::none_of(sample.names, is_key)) sample.names.push_back(key);
  }
  sample.StartColumns();
  return sample;
}

void ParquetSource::AddRowsTo(TabularSample& sample, size_t file) const {
  constexpr size_t kMostBytes = size_t{32} << 20;
  const std::shared_ptr<const ArrowTable> opened = FileAt(file);
  const std::vector<Column> columns = sample.ColumnsToRead();
  ArrowPieceReader reader(opened, NamesIn(*opened, columns), {.file = file}, columns,
                          ArrowPieceReader::Unsupported::kIsMissing);
  size_t bytes = 0;
  int64_t bad_rows = 0;
  for (bool has_room = true; has_room && !reader.AtEnd();) {
    try {
      const Cells& cells = reader.Next();
      for (const Cell& cell : cells) {
        if (const auto* const text = std::get_if<std::string_view>(&cell)) bytes += text->size();
      }
      has_room = sample.AddRow(cells, DecimalMark::kPoint) && bytes < kMostBytes;
    } catch (const FileError&) {
      throw;
    } catch (const Error&) {
      // The bad row is reported later, when the file is read in full.
      has_room = ++bad_rows <= TabularSample::kMostRows;
    }
    sample.is_whole = has_room;
  }
}

}  // namespace lockstep
