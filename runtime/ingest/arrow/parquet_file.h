#ifndef LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_FILE_H_
#define LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_FILE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "runtime/ingest/arrow/arrow_table.h"
#include "runtime/ingest/data_files.h"

namespace lockstep {

// An open Parquet file whose footer has been read. The first one that a process opens loads
// liblockstep_parquet.so.
class ParquetFile final : public ArrowTable {
 public:
  // Throws FileError if the file is damaged or encrypted, or if the library is not installed.
  ParquetFile(const std::filesystem::path& path, const InputOptions& options);

  int64_t bytes() const override { return stamp_.size; }
  Partition partition() const override { return PartitionOf(path()); }
  std::unique_ptr<Batches> Read(size_t row_group, std::vector<int32_t> columns) const override;

 private:
  class RowGroupBatches;

  // Throws FileError if the file has been written to since it was first seen.
  void RequireUnchanged() const;

  const LockstepParquetApi* api_ = nullptr;
  std::shared_ptr<LockstepParquetFile> handle_;
  FileStamp stamp_{};
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_FILE_H_
