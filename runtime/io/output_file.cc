#include "runtime/io/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

namespace lockstep {
namespace {

constexpr size_t kWriteBehind = size_t{4} << 20;

const char* RemedyFor(int code) {
  if (code == EFBIG) return "; raise `ulimit -f`, or choose a disk that takes larger files";
  return code == ENOSPC || code == EDQUOT ? "; free some space, or choose another disk" : "";
}

// The machine is at fault for a full disk, and the user for a path that cannot be written.
template <typename... Parts>
Error ErrorFor(int code, const Parts&... parts) {
  const bool is_machine = code == ENOSPC || code == EDQUOT || code == EFBIG || code == EIO;
  return is_machine ? Failure(parts..., std::strerror(code), RemedyFor(code))
                    : BadInput(parts..., std::strerror(code));
}

}  // namespace

Error WriteError(const std::filesystem::path& path) {
  const int code = errno;
  return ErrorFor(code, path.string(), ": cannot write: ");
}

void CreateFolder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw ErrorFor(error.value(), folder.string(), ": cannot create the folder: ");
}

void StartSync(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
  close(file);
}

void SyncPath(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  // Some file systems cannot sync a folder.
  const bool synced = file >= 0 && (fsync(file) == 0 || errno == EINVAL);
  const int code = errno;
  close(file);
  if (!synced) throw ErrorFor(code, path.string(), ": cannot write: ");
}

void Rename(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) throw WriteError(to);
  SyncPath(std::filesystem::absolute(to).parent_path());
}

void WriteFile(const std::filesystem::path& path, std::string_view contents) {
  OutputFile file(path);
  file.Write(contents);
  file.Commit();
}

OutputFile::OutputFile(std::filesystem::path path)
    : path_(std::move(path)),
      partial_path_(path_.string() + ".partial"),
      file_(std::fopen(partial_path_.c_str(), "wbe")) {
  if (file_ == nullptr) throw WriteError(path_);
}

OutputFile::~OutputFile() {
  std::fclose(file_);
  std::remove(partial_path_.c_str());
}

void OutputFile::Write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) throw WriteError(path_);
  // Starting the writes early overlaps them with producing the rest, and shortens the final sync.
  unflushed_ += bytes.size();
  if (unflushed_ < kWriteBehind) return;
  unflushed_ = 0;
  sync_file_range(fileno(file_), 0, 0, SYNC_FILE_RANGE_WRITE);
}

void OutputFile::Sync() {
  if (std::fflush(file_) != 0 || fsync(fileno(file_)) != 0) throw WriteError(path_);
}

void OutputFile::Commit() {
  Sync();
  Rename(partial_path_, path_);
}

}  // namespace lockstep
