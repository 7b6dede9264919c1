#ifndef LOCKSTEP_RUNTIME_INGEST_ARROW_ARROW_TABLE_H_
#define LOCKSTEP_RUNTIME_INGEST_ARROW_ARROW_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "runtime/ingest/arrow/parquet_api.h"
#include "runtime/ingest/columns.h"
#include "runtime/ingest/file_lists.h"

namespace lockstep {

// Named columns in row groups, which come as batches of Arrow's C data interface: a Parquet file,
// or a table in memory. Threads may share it.
class ArrowTable {
 public:
  // Some columns of one row group.
  class Batches {
   public:
    virtual ~Batches() = default;
    // The next batch, with a child for each column, valid until the next call. Call it only while
    // the group has rows left. Throws FileError, which names a damaged column.
    virtual const ArrowArray& Next() = 0;
  };

  virtual ~ArrowTable() = default;
  ArrowTable(const ArrowTable&) = delete;
  ArrowTable& operator=(const ArrowTable&) = delete;

  // What messages call the table.
  const std::filesystem::path& path() const { return path_; }
  // Each column's name, which is empty for pandas' unnamed index.
  const Names& names() const { return names_; }
  const ArrowSchema& SchemaOf(size_t column) const { return *schema_->children[column]; }
  const std::vector<LockstepRowGroup>& row_groups() const { return row_groups_; }
  // The number of rows before each row group, and lastly that of all rows.
  const std::vector<int64_t>& starts() const { return starts_; }

  // What a progress bar counts up to: the size on the disk, or the rows of a table in memory.
  virtual int64_t bytes() const = 0;
  // The columns that the folders above a file supply.
  virtual Partition partition() const { return {}; }
  // `columns` are ascending positions, at least one. The table must outlive the result.
  virtual std::unique_ptr<Batches> Read(size_t row_group, std::vector<int32_t> columns) const = 0;

 protected:
  explicit ArrowTable(std::filesystem::path path) : path_(std::move(path)) {}

  // `schema` is a struct with a child for each column, and must live as long as the table.
  void SetSchema(const ArrowSchema& schema);
  void AddRowGroup(LockstepRowGroup group);

 private:
  const std::filesystem::path path_;
  const ArrowSchema* schema_ = nullptr;
  Names names_;
  std::vector<LockstepRowGroup> row_groups_;
  std::vector<int64_t> starts_ = {0};
};

// Frees a schema, array or stream of Arrow's C data interface, unless it is empty.
template <typename Exported>
void ReleaseExported(Exported& exported) {
  if (exported.release != nullptr) exported.release(&exported);
}

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ARROW_ARROW_TABLE_H_
