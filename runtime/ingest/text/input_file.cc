#include "runtime/ingest/text/input_file.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>
#include <utility>
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

constexpr size_t kChunk = 1 << 18;
constexpr std::string_view kGzipSignature = "\x1F\x8B";

std::string DescribeChange(const FileStamp& before, const FileStamp& now) {
  return absl::StrCat("the file ",
                      now.size < before.size ? absl::StrCat("was cut short, from ", before.size,
                                                            " to ", now.size, " bytes,")
                                             : "was written to",
                      " while it was read; try again once it is complete");
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path, InputOptions options)
    : options_(std::move(options)),
      descriptor_(
          open((options_.copy.empty() ? path : options_.copy).c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) throw FileError(path, "cannot open: ", std::strerror(errno));
}

InputFile::~InputFile() {
  if (stream_ != nullptr) inflateEnd(stream_.get());
  close(descriptor_);
}

bool InputFile::IsGzip() {
  if (!std::exchange(knows_kind_, true) && FetchPending() &&
      pending().starts_with(kGzipSignature)) {
    constexpr int kGzipOnly = 16;
    stream_ = std::make_unique<z_stream>();
    if (inflateInit2(stream_.get(), kGzipOnly + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  return stream_ != nullptr;
}

bool InputFile::Read(std::string& bytes) {
  const size_t kept = bytes.size();
  if (IsGzip()) {
    Unpack(bytes);
  } else if (pending().empty()) {
    Fetch(bytes);
  } else {
    bytes += pending();
    used_ = packed_.size();
  }
  return bytes.size() > kept;
}

void InputFile::Seek(int64_t offset) {
  knows_kind_ = true;
  used_ = packed_.size();
  fetched_ = offset;
  has_ended_ = false;
  if (lseek(descriptor_, offset, SEEK_SET) < 0)
    problem_ = absl::StrCat("cannot read: ", std::strerror(errno));
}

bool InputFile::Fetch(std::string& bytes) {
  if (has_ended_ || !problem_.empty()) return false;
  const size_t kept = bytes.size();
  bytes.resize(kept + kChunk);
  size_t count = 0;
  while (count < kChunk && !has_ended_ && problem_.empty()) {
    const ssize_t got = read(descriptor_, bytes.data() + kept + count, kChunk - count);
    if (got < 0 && errno != EINTR) problem_ = absl::StrCat("cannot read: ", std::strerror(errno));
    has_ended_ = got == 0;
    count += std::max<ssize_t>(got, 0);
  }
  // After the read, so that no byte of a changed file is given out.
  if (const auto now = StampOf(descriptor_); options_.stamp && now && now != options_.stamp) {
    problem_ = DescribeChange(*options_.stamp, *now);
    count = 0;
  }
  bytes.resize(kept + count);
  fetched_ += static_cast<int64_t>(count);
  return count > 0;
}

bool InputFile::FetchPending() {
  packed_.erase(0, std::exchange(used_, 0));
  return Fetch(packed_);
}

void InputFile::Unpack(std::string& bytes) {
  bytes.resize(bytes.size() + kChunk);
  z_stream& stream = *stream_;
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data() + bytes.size() - kChunk);
  stream.avail_out = kChunk;
  while (stream.avail_out > 0 && problem_.empty() && (is_in_member_ || StartMember())) {
    if (pending().empty()) FetchPending();
    stream.next_in = reinterpret_cast<Bytef*>(packed_.data() + used_);
    stream.avail_in = pending().size();
    const int code = inflate(&stream, Z_NO_FLUSH);
    used_ = packed_.size() - stream.avail_in;
    is_in_member_ = code != Z_STREAM_END;
    if (code == Z_OK || code == Z_STREAM_END || !problem_.empty()) continue;
    problem_ = code == Z_BUF_ERROR
                   ? "the gzip file is cut off here"
                   : absl::StrCat("the gzip file is damaged: ",
                                  stream.msg != nullptr ? stream.msg : zError(code));
  }
  bytes.resize(bytes.size() - stream.avail_out);
}

bool InputFile::StartMember() {
  const bool reads_on = options_.reader_version >= 2;
  // Tapes and archivers fill blocks up with zeros.
  do {
    if (reads_on) used_ = std::min(packed_.find_first_not_of('\0', used_), packed_.size());
  } while (pending().size() < kGzipSignature.size() && FetchPending());
  if (pending().starts_with(kGzipSignature)) {
    inflateReset(stream_.get());
    return true;
  }
  if (reads_on && !pending().empty() && problem_.empty()) {
    const std::optional<FileStamp> stamp = StampOf(descriptor_);
    problem_ = absl::StrCat(
        stamp.has_value() ? absl::StrCat(stamp->size - offset(), " ") : "",
        "stray bytes follow the gzip data, from byte ", offset(), " on: ", Quoted(pending()),
        "; append to a gzip file only through gzip, as in `gzip < more >> file.gz`");
  }
  return false;
}

}  // namespace lockstep
