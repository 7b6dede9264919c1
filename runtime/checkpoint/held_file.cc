#include "runtime/checkpoint/held_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "runtime/io/output_file.h"

namespace lockstep {

HeldFile::HeldFile(const std::filesystem::path& folder)
    : place_(folder),
      file_(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666)),
      is_scratch_(true) {
  if (file_ >= 0) return;
  // NFS and some other file systems lack O_TMPFILE.
  std::string name = folder / ".scratch-XXXXXX";
  file_ = mkostemp(name.data(), O_CLOEXEC);
  if (file_ < 0) throw WriteError(folder);
  unlink(name.c_str());
}

HeldFile::HeldFile(const std::filesystem::path& path, uint32_t checksum)
    : place_(path), file_(open(path.c_str(), O_RDONLY | O_CLOEXEC)), checksum_(checksum) {
  if (file_ < 0) throw Failure(path.string(), ": cannot read: ", std::strerror(errno));
}

HeldFile::~HeldFile() { close(file_); }

uint32_t HeldFile::checksum() const {
  if (checksum_.has_value()) return *checksum_;
  Checksum checksum;
  Read([&](std::string_view bytes) { checksum.Add(bytes); });
  return checksum.value();
}

int64_t HeldFile::size() const {
  struct stat status{};
  return fstat(file_, &status) == 0 ? status.st_size : 0;
}

void HeldFile::Overwrite(const FileContents& contents) {
  int64_t end = 0;
  contents([&](std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t written = pwrite(file_, bytes.data(), bytes.size(), end);
      if (written < 0 && errno == EINTR) continue;
      if (written <= 0) throw WriteError(place_);
      bytes.remove_prefix(written);
      end += written;
    }
  });
  if (end < size() && ftruncate(file_, end) != 0) throw WriteError(place_);
}

void HeldFile::Read(const ByteSink& sink) const {
  Checksum checksum;
  std::string piece(1 << 20, '\0');
  for (int64_t begin = 0;;) {
    const ssize_t count = pread(file_, piece.data(), piece.size(), begin);
    if (count == 0) break;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw Failure(place_.string(), ": cannot read: ", std::strerror(errno));
    const std::string_view bytes(piece.data(), count);
    if (checksum_.has_value()) checksum.Add(bytes);
    sink(bytes);
    begin += count;
  }
  if (checksum_.has_value() && checksum.value() != *checksum_)
    throw Failure(place_.string(), ": a file of this run has been damaged since it was written");
}

bool HeldFile::LinkTo(const std::filesystem::path& path) {
  const std::string self = absl::StrCat("/proc/self/fd/", file_);
  if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) != 0) return false;
  is_scratch_ = false;
  SyncPath(path);
  return true;
}

}  // namespace lockstep
