#include "runtime/ingest/tabular/tabular_format.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "runtime/ingest/arrow/parquet_source.h"
#include "runtime/ingest/file_lists.h"
#include "runtime/ingest/tabular/column_lines.h"
#include "runtime/ingest/text/tabular_sampling.h"

namespace lockstep {
namespace {

bool IsEmptyFile(const std::filesystem::path& file) {
  const std::optional<FileStamp> stamp = StampOf(file);
  return stamp.has_value() && stamp->size == 0;
}

// Gives each file to the source for its kind.
class TextOrParquetSource final : public RowSource {
 public:
  TextOrParquetSource(TabularFiles settings, std::unique_ptr<RowSource> text,
                      std::unique_ptr<RowSource> parquet)
      : RowSource(text->files()),
        settings_(std::move(settings)),
        text_(std::move(text)),
        parquet_(std::move(parquet)) {}

  std::vector<Piece> PiecesOf(size_t file, int64_t piece_bytes) const override {
    return SourceOf(file).PiecesOf(file, piece_bytes);
  }

  std::unique_ptr<Reader> Open(const Piece& piece,
                               const std::vector<Column>& columns) const override {
    return SourceOf(piece.file).Open(piece, columns);
  }

 private:
  const RowSource& SourceOf(size_t file) const {
    const bool is_arrow =
        files().table() != nullptr || ReadsAsParquet(files().paths()[file], settings_);
    return is_arrow ? *parquet_ : *text_;
  }

  const TabularFiles settings_;
  const std::unique_ptr<RowSource> text_;
  const std::unique_ptr<RowSource> parquet_;
};

// `format`, which reads text, with `parquet_of` as the source of any file that is Parquet.
RowFormat WithParquet(RowFormat format, const TabularFiles& settings,
                      const decltype(RowFormat::source_of)& parquet_of) {
  format.source_of = [=, text_of = format.source_of](const DataFiles& files) {
    return std::make_unique<TextOrParquetSource>(settings, text_of(files), parquet_of(files));
  };
  format.reads_arrow = true;
  return format;
}

// The names that stand for a file's columns by position, if the job or the training file had such.
Names PositionalNames(const TabularFiles& settings, bool had_header, const Names& names) {
  return settings.columns.empty() && !had_header ? names : settings.columns;
}

}  // namespace

bool ReadsAsParquet(const std::filesystem::path& file, const TabularFiles& settings) {
  return IsParquetFile(file) ||
         (settings.is_parquet && !FormatByExtension(file).has_value() && !IsEmptyFile(file));
}

bool StartsWithParquet(const DataFiles& files, const TabularFiles& settings) {
  for (const std::filesystem::path& file : files.paths()) {
    if (ReadsAsParquet(file, settings)) return true;
    if (!IsEmptyFile(file)) break;
  }
  return false;
}

std::optional<std::string> NoteOfUnreadFolders(const DataFiles& files) {
  const Names keys = PartitionKeysOf(files.paths());
  if (keys.empty() || std::ranges::all_of(files.paths(), IsParquetFile)) return std::nullopt;
  return absl::StrCat(files.Names(), ": folders' names give ", ListOf(keys),
                      ", but only Parquet files take columns from their folders");
}

TabularSample SampleTabularFiles(const DataFiles& files, TabularFiles settings,
                                 const std::optional<std::string>& label_column) {
  std::optional<TabularSample> sample;
  for (size_t file = 0; file < files.paths().size() && (!sample || sample->is_whole); ++file) {
    if (!ReadsAsParquet(files.paths()[file], settings)) {
      SampleTextFile(files, file, settings, label_column, sample);
      continue;
    }
    const ParquetSource source(
        files,
        sample ? PositionalNames(settings, sample->has_header, sample->names) : settings.columns);
    if (!sample.has_value()) sample = source.EmptySampleOf(file);
    source.AddRowsTo(*sample, file);
  }
  if (!sample.has_value()) throw BadInput(files.Names(), ": there are no rows");
  return *sample;
}

RowFormat TabularRowFormat(const TabularFiles& files, const TrainingLayout& training) {
  return WithParquet(
      TextTableFormat(files, training), files,
      SourceMaker<ParquetSource>(PositionalNames(files, training.has_header, training.names)));
}

RowFormat LabelledTextFormat(const LabelledText& texts, const Vocabulary* vocabulary) {
  return WithParquet(LabelledLinesFormat(texts, vocabulary), texts.files,
                     SourceMaker<ParquetSource>(texts.files.columns));
}

RowFormat UnlabelledTextFormat(TokenKind kind, RowEnds ends, const Vocabulary* vocabulary,
                               const TabularFiles& files, const std::string& text_column) {
  RowFormat format = PlainTextFormat(kind, ends, vocabulary);
  absl::StrAppend(&format.recipe, "\n", absl::CEscape(text_column));
  return WithParquet(std::move(format), files, [=](const DataFiles& data) {
    return LinesOfColumn(std::make_unique<ParquetSource>(data), {text_column, "data.text_column"},
                         /*with_line_ends=*/ends != RowEnds::kBeforeLineEnd);
  });
}

}  // namespace lockstep
