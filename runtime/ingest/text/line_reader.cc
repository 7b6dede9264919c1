#include "runtime/ingest/text/line_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace lockstep {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Finds the first LF or CR, or else `end`. It searches in strides, since a file may lack one of
// them.
const char* FindLineEnd(const char* at, const char* end) {
  constexpr ptrdiff_t kStride = 1024;
  for (; at < end; at += std::min(kStride, end - at)) {
    const size_t size = std::min(kStride, end - at);
    const auto* const feed = static_cast<const char*>(std::memchr(at, '\n', size));
    const void* const carriage_return = std::memchr(at, '\r', feed != nullptr ? feed - at : size);
    if (carriage_return != nullptr) return static_cast<const char*>(carriage_return);
    if (feed != nullptr) return feed;
  }
  return end;
}

// What a file that begins with `start` is, if that is something that no reader takes.
std::optional<std::string> OtherKindOf(std::string_view start) {
  constexpr std::pair<std::string_view, const char*> kPacked[] = {
      {"PK\3\4", "a zip archive or a workbook"},
      {"BZh91AY&SY", "packed by bzip2"},
      {"\3757zXZ", "packed by xz"},
      {"\x28\xB5\x2F\xFD", "packed by zstd"}};
  constexpr std::pair<std::string_view, const char*> kTables[] = {
      {"ARROW1", "Arrow (Feather)"},
      {"Obj\1", "Avro"},
      {"\x93NUMPY", "a NumPy array"},
      {"\x89HDF", "HDF5"},
      {"SQLite format 3", "an SQLite database"},
      {"\xD0\xCF\x11\xE0", "an old Excel workbook"}};
  for (const auto& [signature, kind] : kPacked) {
    if (start.starts_with(signature))
      return absl::StrCat(kind, "; save it as plain text, or pack it with gzip");
  }
  // A header may begin with "PAR1" too, but it has no NUL.
  if (!absl::StrContains(start, '\0')) return std::nullopt;
  if (start.starts_with("PAR1"))
    return "Parquet, which is read only for a model of tables or texts, and never gzipped or piped";
  for (const auto& [signature, kind] : kTables) {
    if (start.starts_with(signature))
      return absl::StrCat(kind, ", which Lockstep does not read; save it as CSV");
  }
  return std::nullopt;
}

}  // namespace

LineReader::LineReader(std::filesystem::path path, const InputOptions& options)
    : path_(std::move(path)), file_(path_, options) {
  if (!options.encoding.empty()) decoder_.emplace(options.encoding);
}

std::optional<std::string_view> LineReader::Next() {
  if (AtEnd()) return std::nullopt;
  size_t length = 0;
  do {
    const char* const start = buffer_.data() + unread_;
    length = FindLineEnd(start + length, buffer_.data() + buffer_.size()) - start;
    if (length > kLongestLine) {
      throw FileError(Where(line_number_ + 1), "the line is longer than the limit of ",
                      kLongestLine >> 20, " MiB");
    }
  } while (unread_ + length == buffer_.size() && Refill());

  // The LF of a CRLF may still be to come.
  if (unread_ + length + 1 == buffer_.size() && buffer_.back() == '\r') Refill();
  const std::string_view rest = std::string_view(buffer_).substr(unread_);
  unread_ += std::min(rest.size(), length + (rest.substr(length).starts_with("\r\n") ? 2 : 1));
  ++line_number_;
  // On any line, because files that each start with one get concatenated.
  return absl::StripPrefix(rest.substr(0, length), kByteOrderMark);
}

std::string_view LineReader::NextBytes(size_t count) {
  while (buffer_.size() - unread_ < count && Refill()) continue;
  const std::string_view bytes = std::string_view(buffer_).substr(unread_, count);
  unread_ += bytes.size();
  return bytes;
}

bool LineReader::Refill() {
  if (look_aheads_ == 0) {
    buffer_offset_ = offset();
    buffer_.erase(0, std::exchange(unread_, 0));
  }
  const size_t kept = buffer_.size();
  for (bool has_more = true; has_more && problem_.empty() && buffer_.size() == kept;) {
    std::string encoded;
    has_more = file_.Read(decoder_.has_value() ? encoded : buffer_);
    problem_ = file_.problem();
    if (buffer_offset_ == 0 && kept == 0) RefuseWrongKind(decoder_.has_value() ? encoded : buffer_);
    if (decoder_.has_value() && !decoder_->Decode(encoded, buffer_) && problem_.empty())
      problem_ =
          absl::StrCat("the text is not ", options().encoding, ", which data.encoding names");
  }
  if (buffer_.size() == kept && !problem_.empty())
    throw FileError(Where(line_number_ + 1), problem_);
  return buffer_.size() > kept;
}

void LineReader::RefuseWrongKind(std::string_view start) const {
  if (const auto kind = OtherKindOf(start)) throw FileError(path_, "the file is ", *kind);
  if (decoder_.has_value() && start.starts_with(kByteOrderMark)) {
    throw FileError(path_, "the file is marked as UTF-8, and data.encoding is ", options().encoding,
                    "; use --set data.encoding=utf-8");
  }
}

std::string LineReader::Where(int64_t line) const {
  return absl::StrCat(path_.string(), ":", line);
}

void LineReader::Seek(int64_t offset, int64_t lines_before) {
  if (offset > this->offset()) {
    // From one byte earlier, which is the last of the line before if a line starts at `offset`.
    buffer_offset_ = offset - 1;
    buffer_.clear();
    unread_ = 0;
    file_.Seek(buffer_offset_);
    Next();
  }
  line_number_ = lines_before;
}

LineReader::LookAhead::LookAhead(LineReader& lines)
    : lines_(lines), unread_(lines.unread_), line_number_(lines.line_number_) {
  ++lines_.look_aheads_;
}

LineReader::LookAhead::~LookAhead() {
  lines_.unread_ = unread_;
  lines_.line_number_ = line_number_;
  --lines_.look_aheads_;
}

std::string ReadSmallFile(const std::filesystem::path& path, int64_t most_bytes,
                          std::string_view what) {
  std::string text;
  LineReader reader(path);
  while (const std::optional<std::string_view> line = reader.Next()) {
    absl::StrAppend(&text, *line, "\n");
    if (std::ssize(text) > most_bytes)
      throw BadInput(path.string(), ": ", what, " has at most ", most_bytes >> 20,
                     " MiB; is this a data file?");
  }
  return text;
}

}  // namespace lockstep
