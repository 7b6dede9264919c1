#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_SOURCE_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ingest/text/line_reader.h"

namespace lockstep {

using Files = std::vector<std::filesystem::path>;

struct Place {
  int64_t file = 0;
  int64_t line = 0;
};

// Files that are read one after the other. One that changes after this is made cannot be read.
class Source {
 public:
  explicit Source(Files files, std::string encoding = "", int reader_version = kReaderVersion);

  const Files& files() const { return files_; }
  const std::string& encoding() const { return encoding_; }
  int reader_version() const { return reader_version_; }
  // On the disk.
  int64_t bytes() const;
  // For a message: the first file, and how many follow.
  std::string Names() const;
  std::string Where(Place place) const;

  // At the file's start. A pipe opens only once, so every call gives the same reader for it, and
  // all users but the last must only look ahead.
  std::shared_ptr<LineReader> Open(size_t file) const;

 private:
  Files files_;
  std::string encoding_;
  int reader_version_;
  std::vector<std::optional<FileStamp>> stamps_;
  mutable std::map<size_t, std::shared_ptr<LineReader>> pipes_;
};

// Or a terminal, whose lines also go to whichever reader comes first.
bool IsPipe(const std::filesystem::path& file);
// Throws for a pipe.
void RequireRereadable(const Files& files);

// 0 if it is not known.
int64_t SizeOfFile(const std::filesystem::path& file);

// In lower case, and before any ".gz".
std::string ExtensionOf(const std::filesystem::path& file);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_SOURCE_H_
