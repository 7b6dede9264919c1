#ifndef LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_FILE_H_
#define LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_FILE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/ingest/arrow/parquet_api.h"
#include "runtime/ingest/columns.h"
#include "runtime/ingest/data_files.h"

namespace lockstep {

// An open Parquet file whose footer has been read. Threads may share it. The first one that a
// process opens loads liblockstep_parquet.so.
class ParquetFile {
 public:
  // Throws FileError if the file is damaged or encrypted, or if the library is not installed.
  ParquetFile(std::filesystem::path path, const InputOptions& options);

  const std::filesystem::path& path() const { return path_; }
  int64_t bytes() const { return stamp_.size; }
  // Each column's name, which is empty for pandas' unnamed index.
  const Names& names() const { return names_; }
  const ArrowSchema& SchemaOf(size_t column) const { return *footer_.schema->children[column]; }
  std::span<const LockstepRowGroup> row_groups() const {
    return {footer_.row_groups, static_cast<size_t>(footer_.row_group_count)};
  }
  // The number of rows before each row group, and lastly that of all rows.
  const std::vector<int64_t>& starts() const { return starts_; }

 private:
  friend class RowGroupBatches;

  // Throws FileError if the file has been written to since it was first seen.
  void RequireUnchanged() const;

  const std::filesystem::path path_;
  const LockstepParquetApi* api_ = nullptr;
  std::shared_ptr<LockstepParquetFile> handle_;
  FileStamp stamp_{};
  LockstepParquetFooter footer_{};
  Names names_;
  std::vector<int64_t> starts_ = {0};
};

// Decodes some columns of one row group, a batch at a time.
class RowGroupBatches {
 public:
  // `columns` are ascending positions, at least one. `file` must outlive this.
  RowGroupBatches(const ParquetFile& file, size_t row_group, std::vector<int32_t> columns);
  ~RowGroupBatches();
  RowGroupBatches(const RowGroupBatches&) = delete;
  RowGroupBatches& operator=(const RowGroupBatches&) = delete;

  // The next batch, with a child for each column, valid until the next call. Call it only while
  // the group has rows left. Throws FileError, which names the damaged column.
  const ArrowArray& Next();

 private:
  // Gives the cause if there is no next batch.
  std::optional<std::string> Fetch();

  const ParquetFile& file_;
  const size_t row_group_;
  const std::vector<int32_t> columns_;
  int64_t rows_left_;
  ArrowArrayStream stream_{};
  ArrowArray batch_{};
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_FILE_H_
