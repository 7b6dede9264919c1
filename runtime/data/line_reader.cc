#include "runtime/data/line_reader.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "ops/engine/error.h"
#include "utf8proc.h"

namespace lockstep {
namespace {

constexpr unsigned kChunk = 1 << 18;

}  // namespace

LineReader::LineReader(std::filesystem::path path)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe"), gzclose) {
  if (!file_) throw BadInput(path_.string(), ": cannot open: ", std::strerror(errno));
  gzbuffer(file_.get(), kChunk / 2);
}

std::optional<std::string_view> LineReader::Next() {
  ++line_number_;
  if (unread_ == buffer_.size() && !Refill()) return std::nullopt;
  if (std::exchange(after_carriage_return_, false) && buffer_[unread_] == '\n') {
    if (++unread_ == buffer_.size() && !Refill()) return std::nullopt;
  }

  size_t length = 0;
  do {
    const char* const start = buffer_.data() + unread_;
    length = std::find_if(start + length, std::as_const(buffer_).data() + buffer_.size(),
                          [](char c) { return c == '\n' || c == '\r'; }) -
             start;
    if (length > kLongestLine) {
      throw BadInput(Where(), ": the line is longer than the limit of ", kLongestLine >> 20,
                     " MiB");
    }
  } while (unread_ + length == buffer_.size() && Refill());

  const std::string_view line(buffer_.data() + unread_, length);
  unread_ += length;
  if (unread_ < buffer_.size()) after_carriage_return_ = buffer_[unread_++] == '\r';
  // On any line, because files that each start with one get concatenated.
  return absl::StripPrefix(line, "\xEF\xBB\xBF");
}

bool LineReader::Refill() {
  buffer_.erase(0, std::exchange(unread_, 0));
  const size_t kept = buffer_.size();
  buffer_.resize(kept + kChunk);
  const int bytes = gzread(file_.get(), buffer_.data() + kept, kChunk);
  buffer_.resize(kept + std::max(bytes, 0));
  // zlib reports a cut-off file together with its last bytes, and forgets that at the next read.
  int code = Z_OK;
  const std::string_view message = gzerror(file_.get(), &code);
  cut_off_ = cut_off_ || code == Z_BUF_ERROR;
  if (code != Z_OK && code != Z_BUF_ERROR) {
    throw BadInput(Where(), ": cannot read: ", absl::StripPrefix(message, path_.string() + ": "));
  }
  if (bytes == 0 && cut_off_) throw BadInput(Where(), ": the gzip file is cut off here");
  return bytes > 0;
}

std::string LineReader::Where() const { return absl::StrCat(path_.string(), ":", line_number_); }

void RequireRereadable(const std::vector<std::filesystem::path>& files) {
  for (const std::filesystem::path& file : files) {
    std::error_code ignored;
    if (std::filesystem::is_other(file, ignored)) {
      throw BadInput(file.string(),
                     ": several processes read this, so it cannot be a pipe; save it as a file");
    }
  }
}

std::string NamesOf(const std::vector<std::filesystem::path>& files) {
  if (files.size() == 1) return files.front();
  return absl::StrCat(files.front().string(), " and ", files.size() - 1, " more");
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
