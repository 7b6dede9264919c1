#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_INPUT_FILE_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_INPUT_FILE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include "runtime/ingest/data_files.h"

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's.

namespace lockstep {

// A file's bytes, unpacked if it is gzip. zlib's gzread would drop in silence whatever follows a
// member and is not one.
class InputFile {
 public:
  InputFile(const std::filesystem::path& path, InputOptions options);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  const InputOptions& options() const { return options_; }

  // Appends the next bytes, and returns whether there were any.
  bool Read(std::string& bytes);
  // Why Read gave no more bytes, or empty if the file simply ended.
  const std::string& problem() const { return problem_; }

  // How far the file has been read, as it is on the disk.
  int64_t offset() const { return fetched_ - std::ssize(pending()); }
  bool IsRegular() const { return StampOf(descriptor_).has_value(); }
  bool IsGzip();
  // Moves to byte `offset`. The file must be a regular one, and not gzipped.
  void Seek(int64_t offset);

 private:
  std::string_view pending() const { return std::string_view(packed_).substr(used_); }
  // Appends the next bytes on the disk, and returns whether there were any.
  bool Fetch(std::string& bytes);
  // Like Fetch, appending to pending().
  bool FetchPending();
  void Unpack(std::string& bytes);
  // Moves over any padding to the next gzip member, and returns whether there is one.
  bool StartMember();

  const InputOptions options_;
  const int descriptor_;
  int64_t fetched_ = 0;
  bool has_ended_ = false;
  std::string problem_;

  // Bytes from the disk. Those from `used_` on are still to be given out or unpacked.
  std::string packed_;
  size_t used_ = 0;
  bool knows_kind_ = false;
  // zlib's decompressor, or null unless the file is gzipped.
  std::unique_ptr<z_stream_s> stream_;
  bool is_in_member_ = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_INPUT_FILE_H_
