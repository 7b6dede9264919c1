#ifndef LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_SOURCE_H_
#define LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/ingest/row_source.h"
#include "runtime/ingest/tabular_sample.h"

namespace lockstep {

// Whether the file has Parquet's extension, or is a regular file that starts as Parquet does.
bool IsParquetFile(const std::filesystem::path& path);

// Parquet files, or a table in memory. Offsets and places count rows, and pieces are runs of row
// groups. A column that a file lacks is taken from a folder named key=value on its path.
class ParquetSource final : public RowSource {
 public:
  // `names`, if any, are those of all columns in order. They serve a file that does not have the
  // columns by name, and any file if they are only the columns' numbers.
  explicit ParquetSource(const DataFiles& files, Names names = {});

  std::vector<Piece> PiecesOf(size_t file, int64_t piece_bytes) const override;
  std::unique_ptr<Reader> Open(const Piece& piece,
                               const std::vector<Column>& columns) const override;

  // A sample that has the file's columns, and those of its folders, and no rows yet.
  TabularSample EmptySampleOf(size_t file) const;
  // Adds the file's first rows to `sample`, until that is full. The cells of a column whose type
  // cannot be read are missing.
  void AddRowsTo(TabularSample& sample, size_t file) const;

 private:
  std::shared_ptr<const ArrowTable> FileAt(size_t file) const;
  // The names that the file's columns go by, when `columns` are asked for.
  Names NamesIn(const ArrowTable& file, const std::vector<Column>& columns) const;

  const Names names_;
  // The last file stays open, so that its pieces share one reading of the footer.
  mutable std::mutex last_file_mutex_;
  mutable std::shared_ptr<const ArrowTable> last_file_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_SOURCE_H_
