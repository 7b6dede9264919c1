#include "runtime/ingest/arrow/parquet_api.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "arrow/c/bridge.h"
#include "arrow/c/helpers.h"
#include "arrow/extension_type.h"
#include "arrow/io/file.h"
#include "arrow/memory_pool.h"
#include "arrow/record_batch.h"
#include "arrow/type.h"
#include "arrow/util/byte_size.h"
#include "parquet/arrow/reader.h"
#include "parquet/arrow/schema.h"
#include "parquet/file_reader.h"
#include "parquet/metadata.h"
#include "runtime/ingest/arrow/libparquet/dictionary_strings.h"

struct LockstepParquetFile {
  ~LockstepParquetFile() { ArrowSchemaRelease(&schema); }

  std::shared_ptr<arrow::io::RandomAccessFile> input;
  std::shared_ptr<parquet::FileMetaData> metadata;
  ArrowSchema schema{};
  std::vector<LockstepRowGroup> row_groups;
};

namespace lockstep {
namespace {

using parquet::arrow::FileReader;
using parquet::arrow::SchemaField;

void Check(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <typename T>
T Checked(arrow::Result<T> result) {
  Check(result.status());
  return std::move(result).ValueUnsafe();
}

template <typename Action>
const char* CauseOfFailure(const Action& action) {
  thread_local std::string cause;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    cause = error.what();
    return cause.c_str();
  }
}

// Arrow's writers record which of several equivalent layouts a column had in memory, and its reader
// restores that. This asks for the plain one, since a dictionary would be copied for every batch.
void UsePlainLayout(SchemaField& column) {
  for (SchemaField& child : column.children) UsePlainLayout(child);
  std::shared_ptr<arrow::DataType> type = column.field->type();
  if (const auto* extension = dynamic_cast<const arrow::ExtensionType*>(type.get())) {
    if (extension->extension_name() != "arrow.uuid") type = extension->storage_type();
  }
  if (const auto* dictionary = dynamic_cast<const arrow::DictionaryType*>(type.get()))
    type = dictionary->value_type();
  switch (type->id()) {
    case arrow::Type::LARGE_STRING:
    case arrow::Type::STRING_VIEW:
      type = arrow::utf8();
      break;
    case arrow::Type::LARGE_BINARY:
    case arrow::Type::BINARY_VIEW:
      type = arrow::binary();
      break;
    case arrow::Type::LIST:
    case arrow::Type::LARGE_LIST:
    case arrow::Type::FIXED_SIZE_LIST:
    case arrow::Type::LIST_VIEW:
    case arrow::Type::LARGE_LIST_VIEW:
      type = arrow::list(column.children.at(0).field);
      break;
    default:
      break;
  }
  column.field = column.field->WithType(type);
}

// It starts no threads. If `file` has no metadata yet, this reads the footer.
std::unique_ptr<FileReader> ReaderOf(const LockstepParquetFile& file) {
  parquet::ReaderProperties pages(arrow::system_memory_pool());
  pages.set_page_checksum_verification(true);
  // Otherwise each column of a row group is read into memory whole.
  pages.enable_buffered_stream();
  parquet::ArrowReaderProperties arrays(/*use_threads=*/false);
  arrays.set_pre_buffer(false);
  arrays.set_arrow_extensions_enabled(true);
  // Nanoseconds overflow after 2262, and Spark's tables often hold 9999-12-31.
  arrays.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  std::unique_ptr<FileReader> reader = Checked(
      FileReader::Make(arrow::system_memory_pool(),
                       parquet::ParquetFileReader::Open(file.input, pages, file.metadata), arrays));
  // No option turns off the writer's layouts alone, and durations need the rest of its schema.
  for (const SchemaField& column : reader->manifest().schema_fields)
    UsePlainLayout(const_cast<SchemaField&>(column));
  return reader;
}

// No checksum covers the footer, and a row count that is too small would lose rows in silence.
std::vector<LockstepRowGroup> RowGroupsOf(const parquet::FileMetaData& metadata) {
  constexpr int64_t kMost = int64_t{1} << 60;
  std::vector<LockstepRowGroup> groups;
  int64_t all_rows = 0;
  for (int i = 0; i < metadata.num_row_groups(); ++i) {
    const std::unique_ptr<parquet::RowGroupMetaData> group = metadata.RowGroup(i);
    const int64_t rows = group->num_rows();
    if (rows < 0 || rows > kMost - all_rows)
      throw std::runtime_error("a row group's number of rows is impossible");
    all_rows += rows;
    groups.push_back({rows, std::clamp<int64_t>(group->total_byte_size(), 0, kMost)});
  }
  // Some writers leave the file's own count at 0.
  if (metadata.num_rows() != 0 && metadata.num_rows() != all_rows)
    throw std::runtime_error("the row groups do not add up to the file's number of rows");
  return groups;
}

void AddLeaves(const SchemaField& column, std::vector<int>& leaves) {
  if (column.is_leaf()) leaves.push_back(column.column_index);
  for (const SchemaField& child : column.children) AddLeaves(child, leaves);
}

// Sizes each batch by the one before, since the footer does not tell how large decoded rows are.
class BoundedBatches final : public arrow::RecordBatchReader {
 public:
  BoundedBatches(std::unique_ptr<FileReader> file, int row_group, std::span<const int32_t> columns)
      : file_(std::move(file)), group_(file_->parquet_reader()->RowGroup(row_group)) {
    std::vector<int> leaves;
    for (int i = 0; i < std::ssize(columns); ++i) {
      const SchemaField& column = file_->manifest().schema_fields.at(columns[i]);
      // Arrow's reader keeps at least one column, which sets each batch's size.
      const bool is_needed = leaves.empty() && i + 1 == std::ssize(columns);
      if (auto strings = is_needed ? nullptr : DictionaryStrings::Of(*group_, column)) {
        strings_.emplace(i, std::move(strings));
      } else {
        AddLeaves(column, leaves);
      }
    }
    file_->set_batch_size(kFirstRows);
    batches_ = Checked(file_->GetRecordBatchReader({row_group}, leaves));
  }

  std::shared_ptr<arrow::Schema> schema() const override { return batches_->schema(); }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    const char* const cause = CauseOfFailure([&] {
      Check(batches_->ReadNext(batch));
      if (*batch == nullptr) return;
      Check((*batch)->Validate());
      const int64_t rows = (*batch)->num_rows();
      const int64_t bytes = arrow::util::TotalBufferSize(**batch) + 4 * rows * std::ssize(strings_);
      file_->set_batch_size(
          std::clamp<int64_t>(std::min(kBytes * rows / (bytes + 1), 4 * rows), 1, kMostRows));
      if (!strings_.empty() && rows > 0) *batch = WithStrings(**batch);
    });
    return cause == nullptr ? arrow::Status::OK() : arrow::Status::IOError(cause);
  }

 private:
  std::shared_ptr<arrow::RecordBatch> WithStrings(const arrow::RecordBatch& others) {
    arrow::ArrayVector columns;
    arrow::FieldVector fields;
    for (int i = 0, other = 0; i < others.num_columns() + std::ssize(strings_); ++i) {
      const auto found = strings_.find(i);
      columns.push_back(found == strings_.end() ? others.column(other++)
                                                : Checked(found->second->Next(others.num_rows())));
      fields.push_back(arrow::field("", columns.back()->type()));
    }
    return arrow::RecordBatch::Make(arrow::schema(fields), others.num_rows(), std::move(columns));
  }

  static constexpr int64_t kFirstRows = 16;
  static constexpr int64_t kMostRows = 4096;
  static constexpr int64_t kBytes = 4 << 20;

  const std::unique_ptr<FileReader> file_;
  const std::shared_ptr<parquet::RowGroupReader> group_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  // The columns that `batches_` lacks, by their place in a batch.
  std::map<int, std::unique_ptr<DictionaryStrings>> strings_;
};

const char* Open(int descriptor, LockstepParquetFile** opened, LockstepParquetFooter* footer) {
  return CauseOfFailure([&] {
    auto file = std::make_unique<LockstepParquetFile>();
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) throw std::runtime_error(std::strerror(errno));
    file->input = Checked(arrow::io::ReadableFile::Open(copy, arrow::system_memory_pool()));
    const std::unique_ptr<FileReader> reader = ReaderOf(*file);
    file->metadata = reader->parquet_reader()->metadata();
    if (file->metadata->is_encryption_algorithm_set())
      throw std::runtime_error("its columns are encrypted");
    file->row_groups = RowGroupsOf(*file->metadata);
    arrow::FieldVector fields;
    for (const SchemaField& column : reader->manifest().schema_fields)
      fields.push_back(column.field);
    Check(arrow::ExportSchema(arrow::Schema(fields), &file->schema));
    *footer = {&file->schema, file->row_groups.data(), file->metadata->num_row_groups()};
    *opened = file.release();
  });
}

const char* Read(const LockstepParquetFile* file, int32_t row_group, const int32_t* columns,
                 int32_t column_count, ArrowArrayStream* stream) {
  return CauseOfFailure([&] {
    Check(arrow::ExportRecordBatchReader(
        std::make_shared<BoundedBatches>(ReaderOf(*file), row_group,
                                         std::span(columns, column_count)),
        stream));
  });
}

void Close(LockstepParquetFile* file) { delete file; }

}  // namespace
}  // namespace lockstep

const LockstepParquetApi* LockstepParquetApi1() {
  static constexpr LockstepParquetApi kApi = {lockstep::Open, lockstep::Read, lockstep::Close};
  return &kApi;
}
