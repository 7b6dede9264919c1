#include "runtime/ingest/text/source.h"

#include <utility>

#include "absl/strings/ascii.h"

namespace lockstep {

Source::Source(Files files, std::string encoding, int reader_version)
    : files_(std::move(files)), encoding_(std::move(encoding)), reader_version_(reader_version) {
  for (const std::filesystem::path& file : files_) stamps_.push_back(StampOf(file));
}

int64_t Source::bytes() const {
  int64_t bytes = 0;
  for (const std::filesystem::path& file : files_) bytes += SizeOfFile(file);
  return bytes;
}

std::string Source::Names() const {
  if (files_.size() == 1) return files_.front();
  return absl::StrCat(files_.front().string(), " and ", files_.size() - 1, " more");
}

std::string Source::Where(Place place) const {
  return absl::StrCat(files_.at(place.file).string(), ":", place.line);
}

std::shared_ptr<LineReader> Source::Open(size_t file) const {
  const auto open = [&] {
    return std::make_shared<LineReader>(files_[file],
                                        InputOptions{encoding_, reader_version_, stamps_[file]});
  };
  if (!IsPipe(files_[file])) return open();
  std::shared_ptr<LineReader>& reader = pipes_[file];
  if (reader == nullptr) reader = open();
  return reader;
}

bool IsPipe(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::is_other(file, ignored);
}

void RequireRereadable(const Files& files) {
  for (const std::filesystem::path& file : files) {
    if (IsPipe(file)) {
      throw BadInput(file.string(),
                     ": several processes read this, so it cannot be a pipe; save it as a file");
    }
  }
}

int64_t SizeOfFile(const std::filesystem::path& file) {
  std::error_code unknown;
  const uintmax_t size = std::filesystem::file_size(file, unknown);
  return unknown ? 0 : static_cast<int64_t>(size);
}

std::string ExtensionOf(const std::filesystem::path& file) {
  const std::filesystem::path name = absl::AsciiStrToLower(file.filename().string());
  return (name.extension() == ".gz" ? name.stem() : name).extension();
}

}  // namespace lockstep
