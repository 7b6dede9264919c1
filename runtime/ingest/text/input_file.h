#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_INPUT_FILE_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_INPUT_FILE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ops/base/error.h"
#include "runtime/ingest/text/reader_version.h"

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's.

namespace lockstep {

// Bad input that already names its place, and that cannot be skipped as one row can.
class FileError : public Error {
 public:
  template <typename... Parts>
  explicit FileError(const std::string& where, const Parts&... parts)
      : Error(BadInput(where, ": ", parts...)) {}
};

// Changes when a file is written to.
struct FileStamp {
  int64_t size;
  int64_t seconds;
  int64_t nanoseconds;

  bool operator==(const FileStamp&) const = default;
};

// Empty for anything but a regular file.
std::optional<FileStamp> StampOf(const std::filesystem::path& file);
std::optional<FileStamp> StampOf(int descriptor);

struct InputOptions {
  // With none, the bytes are left as they are.
  std::string encoding;
  int reader_version = kReaderVersion;
  // If set, a file with another stamp is an error.
  std::optional<FileStamp> stamp;
};

// A file's bytes, unpacked if it is gzip. zlib's gzread would drop in silence whatever follows a
// member and is not one.
class InputFile {
 public:
  InputFile(const std::filesystem::path& path, InputOptions options);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  const InputOptions& options() const { return options_; }

  // Appends what is next, and returns whether there was any.
  bool Read(std::string& bytes);
  // Why there is no more, or empty if the file simply ended.
  const std::string& problem() const { return problem_; }

  // How far the file has been read, as it is on the disk.
  int64_t offset() const { return fetched_ - std::ssize(pending()); }
  bool IsRegular() const { return StampOf(descriptor_).has_value(); }
  bool IsGzip();
  // For a regular file that is not gzip.
  void Seek(int64_t offset);

 private:
  std::string_view pending() const { return std::string_view(packed_).substr(used_); }
  // Appends the next bytes on the disk, and returns whether there were any.
  bool Fetch(std::string& bytes);
  // The same, to the pending ones.
  bool FetchPending();
  void Unpack(std::string& bytes);
  // Moves over any padding to the next gzip member, and returns whether there is one.
  bool StartMember();

  const InputOptions options_;
  const int descriptor_;
  int64_t fetched_ = 0;
  bool has_ended_ = false;
  std::string problem_;

  // Read from the disk, and pending from `used_` on.
  std::string packed_;
  size_t used_ = 0;
  bool knows_kind_ = false;
  // Null unless it is gzip.
  std::unique_ptr<z_stream_s> stream_;
  bool is_in_member_ = false;
};

// `text` in quotes for a message: shortened, and with control characters escaped.
std::string Quoted(std::string_view text);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_INPUT_FILE_H_
