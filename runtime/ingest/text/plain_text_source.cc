#include "runtime/ingest/text/plain_text_source.h"

#include <memory>
#include <string>

#include "runtime/ingest/text/line_source.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

// A row's cells are the line, and a label that is missing.
class PlainTextReader final : public LinePieceReader {
 public:
  PlainTextReader(const DataFiles& files, const RowSource::Piece& piece, bool with_line_ends)
      : LinePieceReader(files, piece), with_line_ends_(with_line_ends) {
    SeekTo(piece);
  }

  const Cells* Read(RowBuilder& /*rows*/) override {
    line_ = lines().Next().value_or("");
    RequireUtf8(line_);
    if (with_line_ends_) line_ += '\n';
    cells_[0] = line_;
    return &cells_;
  }

 private:
  const bool with_line_ends_;
  std::string line_;
  Cells cells_ = Cells(2);
};

class PlainTextSource final : public LineSource {
 public:
  PlainTextSource(const DataFiles& files, bool with_line_ends)
      : LineSource(files), with_line_ends_(with_line_ends) {}

  std::unique_ptr<Reader> Open(const Piece& piece,
                               const std::vector<Column>& /*columns*/) const override {
    return std::make_unique<PlainTextReader>(files(), piece, with_line_ends_);
  }

 private:
  const bool with_line_ends_;
};

}  // namespace

RowFormat PlainTextFormat(TokenKind kind, bool with_line_ends, const Vocabulary* vocabulary) {
  return {.recipe = absl::StrCat(with_line_ends ? "text " : "lines ", static_cast<int>(kind), " ",
                                 CacheKeyOf(vocabulary)),
          .source_of = SourceMaker<PlainTextSource>(with_line_ends),
          .encoder = FeatureEncoder::ForText(kind, vocabulary),
          .has_named_columns = false};
}

}  // namespace lockstep
