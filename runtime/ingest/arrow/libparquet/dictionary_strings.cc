#include "runtime/ingest/arrow/libparquet/dictionary_strings.h"

#include <algorithm>
#include <vector>

#include "arrow/array/builder_binary.h"
#include "arrow/buffer.h"

namespace lockstep {

std::unique_ptr<DictionaryStrings> DictionaryStrings::Of(
    parquet::RowGroupReader& group, const parquet::arrow::SchemaField& column) {
  if (!column.is_leaf() || !arrow::is_binary_like(column.field->type()->id())) return nullptr;
  const auto reader = std::dynamic_pointer_cast<parquet::ByteArrayReader>(
      group.ColumnWithExposeEncoding(column.column_index, parquet::ExposedEncoding::DICTIONARY));
  const bool suits = reader && reader->descr()->max_repetition_level() == 0 &&
                     reader->GetExposedEncoding() == parquet::ExposedEncoding::DICTIONARY;
  return suits ? std::make_unique<DictionaryStrings>(reader) : nullptr;
}

arrow::Status DictionaryStrings::CopyDictionary(const parquet::ByteArray* strings, int32_t count) {
  arrow::BinaryBuilder builder(arrow::system_memory_pool());
  for (int32_t i = 0; i < count; ++i)
    ARROW_RETURN_NOT_OK(builder.Append(strings[i].ptr, static_cast<int32_t>(strings[i].len)));
  ARROW_RETURN_NOT_OK(builder.AppendNull());
  return builder.Finish(&dictionary_);
}

arrow::Result<std::shared_ptr<arrow::Array>> DictionaryStrings::Next(int64_t rows) {
  const int16_t defined = reader_->descr()->max_definition_level();
  std::vector<int16_t> levels(rows);
  // The last index only lets the loop below read without a branch.
  std::vector<int32_t> stored(rows + 1);
  int64_t stored_count = 0;
  for (int64_t done = 0; done < rows;) {
    const parquet::ByteArray* strings = nullptr;
    int32_t count = 0;
    int64_t indices_read = 0;
    const int64_t read =
        reader_->ReadBatchWithDictionary(rows - done, &levels[done], nullptr, &stored[stored_count],
                                         &indices_read, &strings, &count);
    if (read == 0) return arrow::Status::IOError("a column ends before the others");
    if (!dictionary_) ARROW_RETURN_NOT_OK(CopyDictionary(strings, count));
    done += read;
    stored_count += indices_read;
  }
  const auto null = static_cast<uint32_t>(dictionary_->length() - 1);
  if (std::any_of(stored.begin(), stored.begin() + stored_count,
                  [&](uint32_t index) { return index >= null; }))
    return arrow::Status::IOError("an index lies outside its dictionary");
  std::vector<uint32_t> indices(rows);
  for (int64_t row = 0, next = 0; row < rows; ++row) {
    const uint32_t is_defined = levels[row] == defined ? 1 : 0;
    indices[row] = null + is_defined * (stored[next] - null);
    next += is_defined;
  }
  return std::make_shared<arrow::DictionaryArray>(
      arrow::dictionary(arrow::uint32(), arrow::binary()),
      std::make_shared<arrow::UInt32Array>(rows, arrow::Buffer::FromVector(std::move(indices))),
      dictionary_);
}

}  // namespace lockstep
