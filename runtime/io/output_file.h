#ifndef LOCKSTEP_RUNTIME_IO_OUTPUT_FILE_H_
#define LOCKSTEP_RUNTIME_IO_OUTPUT_FILE_H_

#include <cstdio>
#include <filesystem>
#include <string_view>

#include "ops/base/error.h"

namespace lockstep {

// The error for `errno`: a Failure if the disk is full or broken, else BadInput.
Error WriteError(const std::filesystem::path& path);

// Creates a folder and any of its parents that are missing.
void CreateFolder(const std::filesystem::path& folder);

// Starts to put a file on the disk without waiting, which shortens a later sync.
void StartSync(const std::filesystem::path& path);

// Each of these functions returns only once its result is on the disk.
void SyncPath(const std::filesystem::path& path);
void Rename(const std::filesystem::path& from, const std::filesystem::path& to);
void WriteFile(const std::filesystem::path& path, std::string_view contents);

// A file that replaces `path` only when it is complete and on the disk. Until Commit, and if
// anything fails, the old one stays as it was.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void Write(std::string_view bytes);
  // Puts the contents on the disk. Files that belong together are all synced, and then committed.
  void Sync();
  void Commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_path_;
  std::FILE* file_;
  size_t unflushed_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_IO_OUTPUT_FILE_H_
