#ifndef LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_READER_H_
#define LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_READER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ingest/arrow/arrow_column.h"
#include "runtime/ingest/arrow/parquet_file.h"
#include "runtime/ingest/row_source.h"

namespace lockstep {

// Reads a range of a Parquet file's rows, and decodes only the columns that are asked for.
class ParquetPieceReader final : public RowSource::Reader {
 public:
  enum class Unsupported : uint8_t { kIsAnError, kIsMissing };

  // `names` are what the file's columns go by. Throws FileError if a required one is not there.
  ParquetPieceReader(std::shared_ptr<const ParquetFile> file, const Names& names,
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

  const std::shared_ptr<const ParquetFile> file_;
  ReadPosition position_;
  const int64_t end_;
  std::vector<int32_t> decoded_columns_;
  std::vector<Decoder> decoders_;
  // The text of the cells that folders supply, which are the same in every row.
  Names folder_values_;
  Cells cells_;

  std::optional<RowGroupBatches> batches_;
  // Offsets in the file: where the open row group ends, and the rows of its current batch.
  int64_t group_end_ = 0;
  int64_t batch_begin_ = 0;
  int64_t batch_end_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_READER_H_
