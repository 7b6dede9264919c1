#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_HELD_FILE_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_HELD_FILE_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include "runtime/io/checksum.h"

namespace lockstep {

using FileContents = std::function<void(const ByteSink&)>;

// An open file. Its contents outlive its name, if it ever had one.
class HeldFile {
 public:
  // An empty scratch file on the disk of `folder`. It has no name, so a kill leaves nothing behind.
  explicit HeldFile(const std::filesystem::path& folder);
  HeldFile(const std::filesystem::path& path, uint32_t checksum);
  ~HeldFile();
  HeldFile(const HeldFile&) = delete;
  HeldFile& operator=(const HeldFile&) = delete;

  bool is_scratch() const { return is_scratch_; }
  // For a scratch file, this reads the contents. Most are overwritten before anything asks.
  uint32_t checksum() const;
  int64_t size() const;

  // Replaces a scratch file's contents. It does not wait for the disk, so this costs about as much
  // as a copy in memory, of which the kernel can take the pages back.
  void Overwrite(const FileContents& contents);
  // Throws after the last piece if the contents do not match the checksum that it was opened with.
  void Read(const ByteSink& sink) const;
  // Puts the contents on the disk under a further name, after which the file is no scratch file.
  // Returns false if the file system cannot do that.
  bool LinkTo(const std::filesystem::path& path);

 private:
  // The file or its folder, for messages.
  std::filesystem::path place_;
  int file_ = -1;
  std::optional<uint32_t> checksum_;
  bool is_scratch_ = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_HELD_FILE_H_
