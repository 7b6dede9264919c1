#ifndef LOCKSTEP_RUNTIME_DATA_LINE_READER_H_
#define LOCKSTEP_RUNTIME_DATA_LINE_READER_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's.

namespace lockstep {

// Streams the lines of a text file, plain or gzip. Lines end in LF, CRLF or CR.
class LineReader {
 public:
  static constexpr size_t kLongestLine = size_t{64} << 20;

  explicit LineReader(std::filesystem::path path);

  // Without its ending or a byte-order mark, and valid until the next call. Empty at the file's
  // end.
  std::optional<std::string_view> Next();

  // "path:line", for the line last returned.
  std::string Where() const;

 private:
  // Keeps the unread text and reads more after it. False at the file's end.
  bool Refill();

  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string buffer_;
  size_t unread_ = 0;
  bool after_carriage_return_ = false;
  bool cut_off_ = false;
  int64_t line_number_ = 0;
};

// Throws for a pipe or a terminal, whose lines would go to whichever reader came first.
void RequireRereadable(const std::vector<std::filesystem::path>& files);

// For a message: the first file, and how many follow.
std::string NamesOf(const std::vector<std::filesystem::path>& files);

// `text` in quotes for a message: shortened, and with control characters escaped.
std::string Quoted(std::string_view text);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_LINE_READER_H_
