#ifndef LOCKSTEP_TESTS_RUNTIME_INGEST_MEMORY_SOURCE_H_
#define LOCKSTEP_TESTS_RUNTIME_INGEST_MEMORY_SOURCE_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/ingest/row_source.h"

namespace lockstep {

struct TypedTable {
  Names names;
  std::vector<Cells> rows;
  // How many pieces this process has opened.
  mutable std::atomic<int64_t> opened = 0;
};

// A source with no lines and no bytes, shaped like a Parquet file: its cells have types, its
// offsets count rows, and its pieces are groups of rows.
class MemorySource final : public RowSource {
 public:
  MemorySource(const DataFiles& files, const TypedTable* table, int64_t group_rows)
      : RowSource(files), table_(*table), group_rows_(group_rows) {}

  std::vector<Piece> PiecesOf(size_t file, int64_t /*piece_bytes*/) const override {
    std::vector<Piece> pieces;
    for (int64_t row = 0; row < std::ssize(table_.rows); row += group_rows_)
      pieces.push_back({.file = file, .begin = {.offset = row}, .end = row + group_rows_});
    return pieces;
  }

  std::unique_ptr<Reader> Open(const Piece& piece,
                               const std::vector<Column>& columns) const override {
    ++table_.opened;
    return std::make_unique<GroupReader>(table_, piece, columns);
  }

  std::string StateOf(size_t /*file*/) const override { return absl::StrCat(table_.rows.size()); }

 private:
  class GroupReader final : public Reader {
   public:
    GroupReader(const TypedTable& table, const Piece& piece, const std::vector<Column>& columns)
        : table_(table),
          positions_(FindColumns(table.names, columns)),
          next_(piece.begin),
          end_(std::min(piece.end, std::ssize(table.rows))) {}

    bool AtEnd() override { return next_.offset >= end_; }
    ReadPosition position() const override { return next_; }
    int64_t bytes_read() const override { return 0; }

    const Cells* Read(RowBuilder& /*rows*/) override {
      const Cells& row = table_.rows[next_.offset++];
      ++next_.number;
      cells_.clear();
      for (const auto& position : positions_) cells_.push_back(position ? row[*position] : Cell());
      return &cells_;
    }

   private:
    const TypedTable& table_;
    const Positions positions_;
    ReadPosition next_;
    const int64_t end_;
    Cells cells_;
  };

  const TypedTable& table_;
  const int64_t group_rows_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_TESTS_RUNTIME_INGEST_MEMORY_SOURCE_H_
