#include "runtime/checkpoint/output_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "ops/engine/error.h"

namespace lockstep {

void CreateFolder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw BadInput(folder.string(), ": cannot create the folder: ", error.message());
}

OutputFile::OutputFile(std::filesystem::path path)
    : path_(std::move(path)),
      partial_path_(path_.string() + ".partial"),
      file_(std::fopen(partial_path_.c_str(), "wbe")) {
  if (file_ == nullptr) throw BadInput(path_.string(), ": cannot write: ", std::strerror(errno));
}

OutputFile::~OutputFile() {
  std::fclose(file_);
  std::remove(partial_path_.c_str());
}

void OutputFile::Write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) Fail();
}

void OutputFile::Sync() {
  if (std::fflush(file_) != 0 || fsync(fileno(file_)) != 0) Fail();
}

void OutputFile::Commit() {
  Sync();
  if (std::rename(partial_path_.c_str(), path_.c_str()) != 0) Fail();
}

void OutputFile::Fail() const {
  throw Failure(path_.string(), ": cannot write: ", std::strerror(errno));
}

}  // namespace lockstep
