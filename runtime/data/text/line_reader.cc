#include "runtime/data/text/line_reader.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "utf8proc.h"

namespace lockstep {
namespace {

constexpr unsigned kChunk = 1 << 18;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Of the first LF or CR, or else `end`. In strides, since a file may have only one of the two.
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

}  // namespace

LineReader::LineReader(std::filesystem::path path, const std::string& encoding)
    : path_(std::move(path)), encoding_(encoding), file_(gzopen(path_.c_str(), "rbe"), gzclose) {
  if (!file_) throw FileError(path_, "cannot open: ", std::strerror(errno));
  gzbuffer(file_.get(), kChunk / 4);
  if (!encoding.empty()) decoder_.emplace(encoding);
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
    has_more = ReadInto(decoder_.has_value() ? encoded : buffer_);
    if (buffer_offset_ == 0 && kept == 0) RefuseWrongKind(decoder_.has_value() ? encoded : buffer_);
    if (decoder_.has_value() && !decoder_->Decode(encoded, buffer_) && problem_.empty())
      problem_ = absl::StrCat("the text is not ", encoding_, ", which data.encoding names");
  }
  if (buffer_.size() == kept && !problem_.empty())
    throw FileError(Where(line_number_ + 1), problem_);
  return buffer_.size() > kept;
}

void LineReader::RefuseWrongKind(std::string_view start) const {
  constexpr std::pair<std::string_view, const char*> kSignatures[] = {
      {"PK\3\4", "a zip archive or a workbook"},
      {"BZh91AY&SY", "packed by bzip2"},
      {"\3757zXZ", "packed by xz"},
      {"\x28\xB5\x2F\xFD", "packed by zstd"}};
  for (const auto& [signature, kind] : kSignatures) {
    if (start.starts_with(signature))
      throw FileError(path_, "the file is ", kind, "; save it as plain text, or pack it with gzip");
  }
  if (decoder_.has_value() && start.starts_with(kByteOrderMark)) {
    throw FileError(path_, "the file is marked as UTF-8, and data.encoding is ", encoding_,
                    "; use --set data.encoding=utf-8");
  }
}

bool LineReader::ReadInto(std::string& bytes) {
  const size_t kept = bytes.size();
  bytes.resize(kept + kChunk);
  bytes.resize(kept + std::max(gzread(file_.get(), bytes.data() + kept, kChunk), 0));
  int code = Z_OK;
  const std::string_view message = gzerror(file_.get(), &code);
  if (code == Z_BUF_ERROR) {
    problem_ = "the gzip file is cut off here";
  } else if (code != Z_OK) {
    problem_ = absl::StrCat("cannot read: ", absl::StripPrefix(message, path_.string() + ": "));
  }
  return bytes.size() > kept;
}

std::string LineReader::Where(int64_t line) const {
  return absl::StrCat(path_.string(), ":", line);
}

int64_t LineReader::bytes_read() const { return std::max<int64_t>(gzoffset(file_.get()), 0); }

bool LineReader::CanSeek() const {
  return !decoder_.has_value() && std::filesystem::is_regular_file(path_) &&
         gzdirect(file_.get()) == 1;
}

void LineReader::Seek(int64_t offset, int64_t lines_before) {
  if (offset > this->offset()) {
    // From one byte earlier, which is the last of the line before if a line starts at `offset`.
    buffer_offset_ = offset - 1;
    buffer_.clear();
    unread_ = 0;
    if (gzseek(file_.get(), buffer_offset_, SEEK_SET) < 0)
      throw FileError(path_, "cannot read: ", std::strerror(errno));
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

std::string Quoted(std::string_view text) {
  constexpr int kMostCharacters = 40;
  std::string quoted = "\"";
  for (int shown = 0; shown < kMostCharacters && !text.empty(); ++shown) {
    int32_t character = 0;
    const utf8proc_ssize_t bytes = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &character);
    const std::string_view one = text.substr(0, std::max<utf8proc_ssize_t>(bytes, 1));
    const bool is_visible = bytes > 1 && utf8proc_category_string(character)[0] != 'C';
    quoted += is_visible ? std::string(one) : absl::CHexEscape(one);
    text.remove_prefix(one.size());
  }
  return quoted + (text.empty() ? "\"" : "...\"");
}

}  // namespace lockstep
