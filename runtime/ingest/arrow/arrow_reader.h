#ifndef LOCKSTEP_RUNTIME_INGEST_ARROW_ARROW_READER_H_
#define LOCKSTEP_RUNTIME_INGEST_ARROW_ARROW_READER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/ingest/arrow/arrow_column.h"
#include "runtime/ingest/arrow/arrow_table.h"
#include "runtime/ingest/row_source.h"

namespace lockstep {

// Reads a range of a table's rows, and decodes only the columns that are asked for.
class ArrowPieceReader final : public RowSource::Reader {
 public:
  enum class Unsupported : uint8_t { kIsAnError, kIsMissing };

  // `names` are what the file's columns go by. Throws FileError if a required one is not there.
  ArrowPieceReader(std::shared_ptr<const ArrowTable> file, const Names& names,
                   const RowSource::Piece& piece, const std::vector<Column>& columns,
                   Unsupported unsupported);

  bool AtEnd() override { return position_.offset >= end_; }
  const Cells* Read(RowBuilder& /*rows*/) override { return &Next(); }
  const Cells* SkippedCells() override;
  int64_t CountCells(CountedCell visit) override;
  ReadPosition position() const override { return position_; }
  int64_t bytes_read() const override;
  DecimalMark decimal_mark() const override { return DecimalMark::kPoint; }

  const Cells& Next();

 private:
  struct Decoder {
    ArrowColumn column;
    // Its place in `cells_`, and among the children of a batch.
    size_t cell;
    size_t child;
  };

  // Decodes batches until one holds the next row.
  void FetchBatch();

  const std::shared_ptr<const ArrowTable> file_;
  ReadPosition position_;
  const int64_t end_;
  std::vector<int32_t> decoded_columns_;
  std::vector<Decoder> decoders_;
  // The text of the cells that folders supply, which are the same in every row.
  Names folder_values_;
  Cells cells_;

  std::unique_ptr<ArrowTable::Batches> batches_;
  // Offsets in the file: where the open row group ends, and the rows of its current batch.
  int64_t group_end_ = 0;
  int64_t batch_begin_ = 0;
  int64_t batch_end_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ARROW_ARROW_READER_H_
