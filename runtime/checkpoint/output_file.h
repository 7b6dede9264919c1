#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_OUTPUT_FILE_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_OUTPUT_FILE_H_

#include <cstdio>
#include <filesystem>
#include <string_view>

namespace lockstep {

// Creates `folder` and its parents, or throws BadInput.
void CreateFolder(const std::filesystem::path& folder);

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
  [[noreturn]] void Fail() const;

  std::filesystem::path path_;
  std::filesystem::path partial_path_;
  std::FILE* file_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_OUTPUT_FILE_H_
