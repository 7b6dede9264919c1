#ifndef LOCKSTEP_RUNTIME_INGEST_DATA_FILES_H_
#define LOCKSTEP_RUNTIME_INGEST_DATA_FILES_H_

#include <any>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ops/base/error.h"
#include "runtime/ingest/reader_version.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {

class ArrowTable;

using Files = std::vector<std::filesystem::path>;

// Bad input whose message names its place already. Unlike one bad row, it is never skipped.
class FileError : public Error {
 public:
  template <typename... Parts>
  explicit FileError(const std::string& where, const Parts&... parts)
      : Error(BadInput(where, ": ", parts...)) {}
};

// A file's size and time of last writing, which show whether it has changed.
struct FileStamp {
  int64_t size;
  int64_t seconds;
  int64_t nanoseconds;

  bool operator==(const FileStamp&) const = default;
};

// A file's stamp, or nullopt for anything but a regular file.
std::optional<FileStamp> StampOf(const std::filesystem::path& file);
std::optional<FileStamp> StampOf(int descriptor);

// Whether the file is a pipe or a terminal, whose contents can be read only once.
bool IsPipe(const std::filesystem::path& file);
// Throws BadInput if one of the files is a pipe.
void RequireRereadable(const Files& files);

// A file's size in bytes, or 0 if it is not known.
int64_t SizeOfFile(const std::filesystem::path& file);

// The file's extension in lower case, before any ".gz".
std::string ExtensionOf(const std::filesystem::path& file);

// How to read one file.
struct InputOptions {
  // The name of the text's encoding for iconv. If empty, the bytes are not converted.
  std::string encoding;
  int reader_version = kReaderVersion;
  // If set, it is an error for the file to have another stamp while it is read.
  std::optional<FileStamp> stamp;
  // If set, this copy is read in place of the file, which messages still name.
  std::filesystem::path copy;
};

// Where a row is, for messages.
struct Place {
  // An index into the list of files.
  int64_t file = 0;
  // The line of a text file, or the row of another format, counted from 1 in each file.
  int64_t number = 0;
};

// The files of one data set, in order. Reading one that has changed since this was made fails.
class DataFiles {
 public:
  explicit DataFiles(Files paths, std::string encoding = "", int reader_version = kReaderVersion);
  // A table in memory, which counts as one file with this name and size.
  DataFiles(std::shared_ptr<const ArrowTable> table, std::filesystem::path name, int64_t bytes,
            int reader_version);

  // The table in memory, or null for files.
  const std::shared_ptr<const ArrowTable>& table() const { return table_; }
  const Files& paths() const { return paths_; }
  const std::string& encoding() const { return encoding_; }
  int reader_version() const { return reader_version_; }
  // The size on the disk of all files, and of those before the one at index `file`.
  int64_t bytes() const { return bytes_before_.back(); }
  int64_t bytes_before(size_t file) const { return bytes_before_[file]; }
  // For a message: the first file's path, and how many follow.
  std::string Names() const;
  // For a message: "path:number".
  std::string Where(Place place) const;

  // Copies each pipe to a nameless file in `folder`, for a caller that reads the rows twice. Call
  // it before Open.
  void CopyPipes(const std::filesystem::path& folder);
  bool IsRereadable(size_t file) const { return copies_.contains(file) || !IsPipe(paths_[file]); }

  // Makes a Reader(path, InputOptions) for the file at index `file`. A pipe opens only once, so
  // every call gives the same reader for it, and all callers but the last must only look ahead.
  template <typename Reader>
  std::shared_ptr<Reader> Open(size_t file) const {
    const auto open = [&] {
      return std::make_shared<Reader>(
          paths_[file], InputOptions{encoding_, reader_version_, stamps_[file], CopyOf(file)});
    };
    if (IsRereadable(file)) return open();
    std::any& reader = pipes_[file];
    if (!reader.has_value()) reader = open();
    return std::any_cast<std::shared_ptr<Reader>>(reader);
  }

 private:
  std::filesystem::path CopyOf(size_t file) const;

  std::shared_ptr<const ArrowTable> table_;
  Files paths_;
  std::string encoding_;
  int reader_version_;
  std::vector<std::optional<FileStamp>> stamps_;
  std::vector<int64_t> bytes_before_ = {0};
  mutable std::map<size_t, std::any> pipes_;
  std::map<size_t, std::shared_ptr<std::FILE>> copies_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_DATA_FILES_H_
