#include "runtime/ingest/arrow/parquet_file.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace lockstep {
namespace {

constexpr const char* kLibraryName = "liblockstep_parquet.so";

// The folder of the program or shared library that holds this code.
std::filesystem::path FolderOfThisCode() {
  Dl_info symbol{};
  link_map* module = nullptr;
  dladdr1(kLibraryName, &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  const bool is_program = module == nullptr || module->l_name[0] == '\0';
  std::error_code ignored;
  return std::filesystem::canonical(is_program ? "/proc/self/exe" : module->l_name, ignored)
      .parent_path();
}

// An installation or a wheel has the library in lib/parquet. Bazel's programs have it on their
// search path.
std::string PathOfLibrary() {
  const std::filesystem::path here = FolderOfThisCode();
  for (const char* folder : {"parquet", "lib/parquet", "../lib/parquet"}) {
    const std::filesystem::path path = here / folder / kLibraryName;
    if (path.is_absolute() && StampOf(path).has_value()) return path;
  }
  return kLibraryName;
}

struct ParquetLibrary {
  const LockstepParquetApi* api = nullptr;
  std::string problem;
};

ParquetLibrary LoadParquetLibrary() {
  // RTLD_LOCAL keeps the symbols of Arrow and its dependencies from the rest of the process.
  void* const library = dlopen(PathOfLibrary().c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = library != nullptr ? dlsym(library, "LockstepParquetApi1") : nullptr;
  if (entry == nullptr) return {.problem = dlerror()};
  return {.api = reinterpret_cast<decltype(&LockstepParquetApi1)>(entry)()};
}

// libparquet's messages may run over several lines, and quote a damaged file's bytes.
std::string AsOneLine(std::string_view message) {
  constexpr size_t kLongest = 300;
  std::string line(message.substr(0, kLongest));
  std::ranges::replace_if(line, [](char c) { return !absl::ascii_isprint(c); }, ' ');
  absl::RemoveExtraAsciiWhitespace(&line);
  return line;
}

}  // namespace

ParquetFile::ParquetFile(const std::filesystem::path& path, const InputOptions& options)
    : ArrowTable(path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw FileError(path, "cannot open: ", std::strerror(errno));
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  stamp_ = options.stamp.value_or(StampOf(descriptor).value_or(FileStamp{}));

  static const auto* const library = new ParquetLibrary(LoadParquetLibrary());
  api_ = library->api;
  if (api_ == nullptr) {
    throw FileError(path, "the file is Parquet, and this copy of Lockstep cannot load its Parquet ",
                    "reader (", library->problem, "). The GPU bundle has none; use an ",
                    "installation, or save the file as CSV");
  }
  LockstepParquetFile* handle = nullptr;
  LockstepParquetFooter footer{};
  const char* const cause = api_->open(descriptor, &handle, &footer);
  if (cause == nullptr) handle_.reset(handle, api_->close);
  RequireUnchanged();
  if (cause != nullptr && absl::StrContains(cause, "encrypted"))
    throw FileError(path, "the Parquet file is encrypted; save a copy that is not");
  if (cause != nullptr)
    throw FileError(path, "the file is cut short, damaged or not Parquet: ", AsOneLine(cause));

  SetSchema(*footer.schema);
  for (int32_t i = 0; i < footer.row_group_count; ++i) AddRowGroup(footer.row_groups[i]);
}

void ParquetFile::RequireUnchanged() const {
  if (StampOf(path()) != stamp_)
    throw FileError(path(),
                    "the file was written to while it was read; try again once it is complete");
}

class ParquetFile::RowGroupBatches final : public Batches {
 public:
  RowGroupBatches(const ParquetFile& file, size_t row_group, std::vector<int32_t> columns)
      : file_(file),
        row_group_(row_group),
        columns_(std::move(columns)),
        rows_left_(file.row_groups()[row_group].rows) {}
  ~RowGroupBatches() override {
    ReleaseExported(batch_);
    ReleaseExported(stream_);
  }
  RowGroupBatches(const RowGroupBatches&) = delete;
  RowGroupBatches& operator=(const RowGroupBatches&) = delete;

  const ArrowArray& Next() override;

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

std::unique_ptr<ArrowTable::Batches> ParquetFile::Read(size_t row_group,
                                                       std::vector<int32_t> columns) const {
  return std::make_unique<RowGroupBatches>(*this, row_group, std::move(columns));
}

std::optional<std::string> ParquetFile::RowGroupBatches::Fetch() {
  ReleaseExported(batch_);
  if (stream_.release == nullptr) {
    const char* const cause =
        file_.api_->read(file_.handle_.get(), static_cast<int32_t>(row_group_), columns_.data(),
                         static_cast<int32_t>(columns_.size()), &stream_);
    if (cause != nullptr) return cause;
  }
  if (stream_.get_next(&stream_, &batch_) != 0) {
    const char* const cause = stream_.get_last_error(&stream_);
    return cause != nullptr ? cause : "it cannot be decoded";
  }
  if (batch_.release == nullptr || batch_.length <= 0 || batch_.length > rows_left_ ||
      batch_.n_children != std::ssize(columns_))
    return "it has another number of rows than the footer says";
  rows_left_ -= batch_.length;
  return std::nullopt;
}

const ArrowArray& ParquetFile::RowGroupBatches::Next() {
  std::optional<std::string> cause = Fetch();
  file_.RequireUnchanged();
  if (!cause.has_value()) return batch_;

  // libparquet does not say which column failed, so each is read again alone.
  std::string where;
  for (size_t i = 0; i < columns_.size() && where.empty(); ++i) {
    RowGroupBatches alone(file_, row_group_, {columns_[i]});
    std::optional<std::string> own_cause;
    while (alone.rows_left_ > 0 && !own_cause.has_value()) own_cause = alone.Fetch();
    if (!own_cause.has_value()) continue;
    where = absl::StrCat("column ", Quoted(file_.SchemaOf(columns_[i]).name), " of ");
    cause = own_cause;
  }
  throw FileError(file_.path(), "the Parquet file is damaged, in ", where, "rows ",
                  file_.starts()[row_group_] + 1, " to ", file_.starts()[row_group_ + 1], ": ",
                  AsOneLine(cause.value_or("")));
}

}  // namespace lockstep
