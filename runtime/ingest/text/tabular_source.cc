#include "runtime/ingest/text/tabular_source.h"

#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "runtime/ingest/text/line_source.h"
#include "runtime/ingest/text/tabular_reader.h"
#include "runtime/ingest/text/tabular_sampling.h"

namespace lockstep {
namespace {

class TabularPieceReader final : public LinePieceReader {
 public:
  TabularPieceReader(const DataFiles& files, const RowSource::Piece& piece,
                     const TabularOptions& options, const std::vector<Column>& columns,
                     const TabularFiles& settings, const std::optional<TrainingLayout>& training)
      : LinePieceReader(files, piece), reader_(lines(), options, columns) {
    std::vector<size_t> numeric;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i].is_numeric) numeric.push_back(i);
    }
    if (training.has_value())
      mark_ = FindDecimalMark(settings, lines(), reader_, numeric, training->decimal);
    SeekTo(piece);
  }

  const Cells* Read(RowBuilder& rows) override {
    return reader_.Read([&](Remark remark, int64_t line) { rows.Note(remark, line); });
  }

  const Cells* SkippedCells() override { return &reader_.SkippedCells(); }

  DecimalMark decimal_mark() const override { return mark_; }

 private:
  TabularReader reader_;
  DecimalMark mark_ = DecimalMark::kUnknown;
};

// CSV, TSV and JSON Lines. Every cell is text.
class TabularSource final : public LineSource {
 public:
  TabularSource(const DataFiles& files, TabularFiles settings,
                std::optional<TrainingLayout> training)
      : LineSource(files), settings_(std::move(settings)), training_(std::move(training)) {}

  std::unique_ptr<Reader> Open(const Piece& piece,
                               const std::vector<Column>& columns) const override {
    const std::filesystem::path& path = files().paths()[piece.file];
    TabularOptions options =
        training_.has_value()
            ? settings_.OptionsLikeFirst(path, piece.file, training_->has_header, training_->names)
            : settings_.OptionsFor(path);
    // Where the label is not needed, as in `predict`, a row of empty cells is a row like any other.
    options.keeps_empty_rows = !columns.back().required;
    return std::make_unique<TabularPieceReader>(files(), piece, options, columns, settings_,
                                                training_);
  }

 private:
  const TabularFiles settings_;
  const std::optional<TrainingLayout> training_;
};

DecimalMark MarkOfTraining(const TabularFiles& files, const TrainingLayout& training) {
  return files.decimal != DecimalMark::kUnknown ? files.decimal : training.decimal;
}

}  // namespace

RowFormat TextTableFormat(const TabularFiles& files, const TrainingLayout& training) {
  std::string recipe = absl::StrCat("table ", files.Recipe(), training.has_header ? "header" : "",
                                    static_cast<int>(training.decimal));
  for (const std::string& name : training.names)
    absl::StrAppend(&recipe, "\n", absl::CEscape(name));
  return {.recipe = recipe,
          .source_of = SourceMaker<TabularSource>(files, training),
          .decimal = MarkOfTraining(files, training)};
}

RowFormat LabelledLinesFormat(const LabelledText& texts, const Vocabulary* vocabulary) {
  return {.recipe = absl::StrCat("texts ", texts.files.Recipe(), absl::CEscape(texts.text_column),
                                 "\n", absl::CEscape(texts.label_column), "\n",
                                 CacheKeyOf(vocabulary), " ", texts.labels.Recipe()),
          .source_of = SourceMaker<TabularSource>(texts.files, std::nullopt),
          .encoder = FeatureEncoder::ForText(TokenKind::kWord, vocabulary, texts.labels,
                                             texts.text_column, texts.label_column)};
}

}  // namespace lockstep
