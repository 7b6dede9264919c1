#include "runtime/ingest/tabular/column_lines.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"

namespace lockstep {
namespace {

class ColumnLineReader final : public RowSource::Reader {
 public:
  ColumnLineReader(std::unique_ptr<RowSource::Reader> table, bool with_line_ends)
      : table_(std::move(table)), with_line_ends_(with_line_ends) {}

  bool AtEnd() override { return table_->AtEnd(); }
  ReadPosition position() const override { return table_->position(); }
  int64_t bytes_read() const override { return table_->bytes_read(); }

  const Cells* Read(RowBuilder& rows) override {
    const Cells* const row = table_->Read(rows);
    if (row == nullptr) return nullptr;
    line_ = absl::StrReplaceAll(TextOf(row->front(), line_), {{"\r\n", "\n"}, {"\r", "\n"}});
    if (line_.ends_with('\n')) line_.pop_back();
    if (with_line_ends_) line_ += '\n';
    cells_[0] = line_;
    return &cells_;
  }

 private:
  const std::unique_ptr<RowSource::Reader> table_;
  const bool with_line_ends_;
  std::string line_;
  Cells cells_ = Cells(2);
};

class ColumnLineSource final : public RowSource {
 public:
  ColumnLineSource(std::unique_ptr<RowSource> table, Column column, bool with_line_ends)
      : RowSource(table->files()),
        table_(std::move(table)),
        column_(std::move(column)),
        with_line_ends_(with_line_ends) {}

  std::vector<Piece> PiecesOf(size_t file, int64_t piece_bytes) const override {
    return table_->PiecesOf(file, piece_bytes);
  }

  std::unique_ptr<Reader> Open(const Piece& piece,
                               const std::vector<Column>& /*columns*/) const override {
    return std::make_unique<ColumnLineReader>(table_->Open(piece, {column_}), with_line_ends_);
  }

 private:
  const std::unique_ptr<RowSource> table_;
  const Column column_;
  const bool with_line_ends_;
};

}  // namespace

std::unique_ptr<RowSource> LinesOfColumn(std::unique_ptr<RowSource> table, Column column,
                                         bool with_line_ends) {
  return std::make_unique<ColumnLineSource>(std::move(table), std::move(column), with_line_ends);
}

}  // namespace lockstep
