#include "runtime/ingest/data_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "runtime/io/output_file.h"

namespace lockstep {
namespace {

std::optional<FileStamp> StampIn(const struct stat& status) {
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return FileStamp{status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace

DataFiles::DataFiles(Files paths, std::string encoding, int reader_version)
    : paths_(std::move(paths)), encoding_(std::move(encoding)), reader_version_(reader_version) {
  for (const std::filesystem::path& file : paths_) {
    stamps_.push_back(StampOf(file));
    bytes_before_.push_back(bytes() + SizeOfFile(file));
  }
}

DataFiles::DataFiles(std::shared_ptr<const ArrowTable> table, std::filesystem::path name,
                     int64_t bytes, int reader_version)
    : table_(std::move(table)),
      paths_{std::move(name)},
      reader_version_(reader_version),
      stamps_(1),
      bytes_before_{0, bytes} {}

void DataFiles::CopyPipes(const std::filesystem::path& folder) {
  for (size_t file = 0; file < paths_.size(); ++file) {
    if (IsRereadable(file)) continue;
    CreateFolder(folder);
    std::string name = folder / "pipe-XXXXXX";
    std::FILE* const copy = fdopen(mkstemp(name.data()), "w");
    if (copy == nullptr) throw WriteError(folder);
    unlink(name.c_str());
    copies_[file].reset(copy, std::fclose);
    std::ifstream pipe(paths_[file], std::ios::binary);
    std::string piece(size_t{1} << 16, '\0');
    while (const size_t count = pipe.read(piece.data(), std::ssize(piece)).gcount()) {
      if (std::fwrite(piece.data(), 1, count, copy) != count) throw WriteError(folder);
    }
    if (!pipe.eof()) throw FileError(paths_[file], "cannot read: ", std::strerror(errno));
    if (std::fflush(copy) != 0) throw WriteError(folder);
  }
}

std::filesystem::path DataFiles::CopyOf(size_t file) const {
  const auto copy = copies_.find(file);
  return copy == copies_.end() ? "" : absl::StrCat("/proc/self/fd/", fileno(copy->second.get()));
}

std::string DataFiles::Names() const {
  if (paths_.size() == 1) return paths_.front();
  return absl::StrCat(paths_.front().string(), " and ", paths_.size() - 1, " more");
}

std::string DataFiles::Where(Place place) const {
  return absl::StrCat(paths_.at(place.file).string(), ":", place.number);
}

std::optional<FileStamp> StampOf(const std::filesystem::path& file) {
  struct stat status{};
  return stat(file.c_str(), &status) == 0 ? StampIn(status) : std::nullopt;
}

std::optional<FileStamp> StampOf(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 ? StampIn(status) : std::nullopt;
}

bool IsPipe(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::is_other(file, ignored);
}

void RequireRereadable(const Files& files) {
  for (const std::filesystem::path& file : files) {
    if (IsPipe(file)) {
      throw BadInput(file.string(),
                     ": several processes read this, so it cannot be a pipe; save it as a file");
    }
  }
}

int64_t SizeOfFile(const std::filesystem::path& file) {
  std::error_code unknown;
  const uintmax_t size = std::filesystem::file_size(file, unknown);
  return unknown ? 0 : static_cast<int64_t>(size);
}

std::string ExtensionOf(const std::filesystem::path& file) {
  const std::filesystem::path name = absl::AsciiStrToLower(file.filename().string());
  return (name.extension() == ".gz" ? name.stem() : name).extension();
}

}  // namespace lockstep
