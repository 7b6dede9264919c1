#ifndef LOCKSTEP_RUNTIME_INGEST_ARROW_LIBPARQUET_DICTIONARY_STRINGS_H_
#define LOCKSTEP_RUNTIME_INGEST_ARROW_LIBPARQUET_DICTIONARY_STRINGS_H_

#include <cstdint>
#include <memory>

#include "arrow/array.h"
#include "parquet/arrow/schema.h"
#include "parquet/column_reader.h"
#include "parquet/file_reader.h"

namespace lockstep {

// Reads a row group's column of strings as indices into one dictionary, which all batches share.
// Arrow's own reader copies either every string, or the dictionary for every batch.
class DictionaryStrings {
 public:
  // Null unless the column is flat, and all of its pages use the dictionary.
  static std::unique_ptr<DictionaryStrings> Of(parquet::RowGroupReader& group,
                                               const parquet::arrow::SchemaField& column);
  explicit DictionaryStrings(std::shared_ptr<parquet::ByteArrayReader> reader)
      : reader_(std::move(reader)) {}

  // The next rows. No index is null, since the dictionary ends in a null.
  arrow::Result<std::shared_ptr<arrow::Array>> Next(int64_t rows);

 private:
  arrow::Status CopyDictionary(const parquet::ByteArray* strings, int32_t count);

  const std::shared_ptr<parquet::ByteArrayReader> reader_;
  std::shared_ptr<arrow::Array> dictionary_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ARROW_LIBPARQUET_DICTIONARY_STRINGS_H_
