#include "runtime/ingest/text/plain_text_source.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "runtime/ingest/text/line_source.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

// A row's cells are the line, and a label that is missing.
class PlainTextReader final : public LinePieceReader {
 public:
  PlainTextReader(const DataFiles& files, const RowSource::Piece& piece, RowEnds ends)
      : LinePieceReader(files, piece), ends_(ends), starts_file_(piece.begin.offset == 0) {
    SeekTo(piece);
  }

  const Cells* Read(RowBuilder& /*rows*/) override {
    line_ = lines().Next().value_or("");
    RequireUtf8(line_);
    if (ends_ == RowEnds::kAfterLineEnd) line_ += '\n';
    if (ends_ == RowEnds::kAfterWord) MoveOnToWordEnds();
    cells_[0] = line_;
    return &cells_;
  }

 private:
  void MoveOnToWordEnds() {
    if (!std::exchange(starts_file_, false)) {
      const size_t taken = WithoutEndingSpace(line_).size();
      // An earlier row has taken this line's words, and all of a blank line.
      if (taken == 0) return line_.clear();
      line_.erase(0, taken);
    }
    line_ += '\n';
    const LineReader::LookAhead rewind(lines());
    while (const std::optional<std::string_view> next = lines().Next()) {
      // Such a line is an error of its own row.
      if (!IsUtf8(*next)) continue;
      const std::string_view words = WithoutEndingSpace(*next);
      line_ += words.empty() ? *next : words;
      if (!words.empty()) return;
      line_ += '\n';
    }
  }

  const RowEnds ends_;
  bool starts_file_;
  std::string line_;
  Cells cells_ = Cells(2);
};

class PlainTextSource final : public LineSource {
 public:
  PlainTextSource(const DataFiles& files, RowEnds ends) : LineSource(files), ends_(ends) {}

  std::unique_ptr<Reader> Open(const Piece& piece,
                               const std::vector<Column>& /*columns*/) const override {
    return std::make_unique<PlainTextReader>(files(), piece, ends_);
  }

 private:
  const RowEnds ends_;
};

}  // namespace

RowFormat PlainTextFormat(TokenKind kind, RowEnds ends, const Vocabulary* vocabulary) {
  return {.recipe = absl::StrCat("text ", static_cast<int>(ends), " ", static_cast<int>(kind), " ",
                                 CacheKeyOf(vocabulary)),
          .source_of = SourceMaker<PlainTextSource>(ends),
          .encoder = FeatureEncoder::ForText(kind, vocabulary),
          .has_named_columns = false};
}

}  // namespace lockstep
