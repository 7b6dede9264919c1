#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_LINE_READER_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_LINE_READER_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/ingest/text/decoder.h"
#include "runtime/ingest/text/input_file.h"

namespace lockstep {

// Streams the lines of a text file, plain or gzip. Lines end in LF, CRLF or CR.
class LineReader {
 public:
  static constexpr size_t kLongestLine = size_t{64} << 20;

  explicit LineReader(std::filesystem::path path, const InputOptions& options = {});

  // The next line, without its ending or a byte-order mark, and valid until the next call of this
  // or AtEnd. Empty at the file's end.
  std::optional<std::string_view> Next();
  // For a binary file: the next `count` bytes, or as many as are left. Valid as long as a line is.
  std::string_view NextBytes(size_t count);
  // Advances line_number(), so that messages can number a binary file's rows.
  void CountAsLine() { ++line_number_; }
  bool AtEnd() { return unread_ == buffer_.size() && !Refill(); }
  // The next byte, or 0 if none is buffered. Unlike AtEnd, it leaves the last line valid.
  char Peek() const { return buffer_[unread_]; }

  const std::filesystem::path& path() const { return path_; }
  const InputOptions& options() const { return file_.options(); }
  int reader_version() const { return options().reader_version; }
  // The number, from 1, of the line last returned.
  int64_t line_number() const { return line_number_; }
  // For a message: "path:line".
  std::string Where(int64_t line) const;
  std::string Where() const { return Where(line_number_); }

  // The byte offset of the next line, in the unpacked and decoded text.
  int64_t offset() const { return buffer_offset_ + static_cast<int64_t>(unread_); }
  // How far the file has been read, as it is on the disk.
  int64_t bytes_read() const { return file_.offset(); }

  // False for a pipe, which cannot be opened again.
  bool IsRegular() const { return file_.IsRegular(); }
  // False for gzip, a pipe or another encoding.
  bool CanSeek() { return !decoder_.has_value() && IsRegular() && !file_.IsGzip(); }
  // Moves on to the first line that starts at or after `offset`, with `lines_before` before it.
  void Seek(int64_t offset, int64_t lines_before);

  // Rewinds the reader when it goes out of scope. The lines read meanwhile are kept in memory.
  class LookAhead {
   public:
    explicit LookAhead(LineReader& lines);
    ~LookAhead();
    LookAhead(const LookAhead&) = delete;
    LookAhead& operator=(const LookAhead&) = delete;

    size_t bytes() const { return lines_.unread_ - unread_; }

   private:
    LineReader& lines_;
    size_t unread_;
    int64_t line_number_;
  };

 private:
  // Adds to the unread text. False at the file's end.
  bool Refill();
  void RefuseWrongKind(std::string_view start) const;

  std::filesystem::path path_;
  InputFile file_;
  std::optional<Decoder> decoder_;
  std::string buffer_;
  int64_t buffer_offset_ = 0;
  size_t unread_ = 0;
  int64_t line_number_ = 0;
  int look_aheads_ = 0;
  // An error that comes after the buffer's text. It is thrown once that text is used up, when its
  // line is known.
  std::string problem_;
};

// All of a text file, with LF after each line. `what` names its kind if it is over `most_bytes`.
std::string ReadSmallFile(const std::filesystem::path& path, int64_t most_bytes,
                          std::string_view what);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_LINE_READER_H_
