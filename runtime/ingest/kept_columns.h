#ifndef LOCKSTEP_RUNTIME_INGEST_KEPT_COLUMNS_H_
#define LOCKSTEP_RUNTIME_INGEST_KEPT_COLUMNS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/ingest/row_source.h"

namespace lockstep {

// Stands between a reader and an encoder, and copies RowFormat::kept_columns to RowBuilder::kept.
class KeptColumns {
 public:
  KeptColumns(const Names& kept, const std::vector<Column>& encoded);

  // What to ask the source for. The kept columns lie just before the label, which stays last.
  const std::vector<Column>& columns() const { return columns_; }

  // As `reader.Read`, with only the encoder's cells in the result.
  const Cells* Read(RowSource::Reader& reader, RowBuilder& rows) {
    return first_kept_ + 1 == columns_.size() ? reader.Read(rows) : ReadAndKeep(reader, rows);
  }

 private:
  const Cells* ReadAndKeep(RowSource::Reader& reader, RowBuilder& rows);
  void Keep(const Cells* cells, RowBuilder& rows);

  const size_t first_kept_;
  std::vector<Column> columns_;
  Cells encoded_cells_;
  std::string buffer_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_KEPT_COLUMNS_H_
