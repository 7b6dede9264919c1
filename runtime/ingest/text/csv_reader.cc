#include "runtime/ingest/text/csv_reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "runtime/ingest/numbers.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {

CsvReader::CsvReader(LineReader& lines, char separator, size_t width)
    : lines_(lines), separator_(separator), width_(width) {}

const TextCells& CsvReader::Read(bool may_span_lines) {
  const std::string_view line = lines_.Next().value_or("");
  is_text_ = IsUtf8(line);
  has_quotes_ = absl::StrContains(line, '"');
  if (has_quotes_) {
    first_line_ = lines_.line_number();
    line_ = line;
    SplitQuoted(may_span_lines);
  } else {
    SplitPlain(line);
  }
  return cells_;
}

// Cells are short, so a pass with no branch beats a search for each.
void CsvReader::SplitPlain(std::string_view line) {
  constexpr size_t kStride = 4096;
  size_t count = 0;
  for (size_t begin = 0; begin < line.size() && count <= kMostColumns; begin += kStride) {
    const size_t end = std::min(begin + kStride, line.size());
    ends_.resize(std::max(ends_.size(), count + kStride));
    size_t* const ends = ends_.data();
    const char separator = separator_;
    for (size_t i = begin; i < end; ++i) {
      ends[count] = i;
      count += line[i] == separator ? 1 : 0;
    }
  }
  cells_.resize(std::min(count, kMostColumns) + 1);
  for (size_t i = 0, begin = 0; i < cells_.size(); ++i) {
    const size_t end = i < count ? ends_[i] : line.size();
    cells_[i] = {line.data() + begin, end - begin};
    begin = end + 1;
  }
}

void CsvReader::SplitQuoted(bool may_span_lines) {
  text_.clear();
  size_t count = 0;
  for (std::string_view rest = line_;; rest.remove_prefix(1)) {
    if (const size_t start = text_.size(); !TakeQuoted(rest, may_span_lines)) {
      const std::string_view cell = rest.substr(0, rest.find(separator_));
      text_.erase(start).append(cell);
      rest.remove_prefix(cell.size());
    }
    ends_.resize(std::max(ends_.size(), count + 1));
    ends_[count++] = text_.size();
    if (rest.empty() || count > kMostColumns) break;
  }
  cells_.resize(count);
  for (size_t i = 0, begin = 0; i < count; begin = ends_[i++])
    cells_[i] = {text_.data() + begin, ends_[i] - begin};
}

bool CsvReader::TakeQuoted(std::string_view& rest, bool may_span_lines) {
  std::string_view inside = AfterSpaces(rest);
  if (!absl::ConsumePrefix(&inside, "\"")) return false;
  const auto problem = [&](const auto&... parts) {
    return FileError(lines_.Where(first_line_), "a quote that opens on this line ", parts...);
  };
  bool spans_lines = false;
  while (true) {
    const size_t quote = inside.find('"');
    text_ += inside.substr(0, quote);
    if (quote == std::string_view::npos) {
      if (!may_span_lines || (lines_.line_number() == first_line_ && OpenQuoteIsText()))
        return false;
      if (spans_lines && IsWholeTsvRow(line_)) {
        throw problem("would swallow the row at ", lines_.Where(),
                      "; quote the whole cell, and write a quote inside it twice");
      }
      if (text_.size() > LineReader::kLongestLine)
        throw problem("is not closed within the limit of ", LineReader::kLongestLine >> 20, " MiB");
      if (lines_.AtEnd()) throw problem("is never closed");
      text_ += '\n';
      inside = line_ = lines_.Next().value_or("");
      is_text_ = is_text_ && IsUtf8(line_);
      spans_lines = true;
      continue;
    }
    inside.remove_prefix(quote + 1);
    if (!absl::ConsumePrefix(&inside, "\"")) break;
    text_ += '"';
  }
  inside = AfterSpaces(inside);
  if (inside.empty() || inside.front() == separator_) {
    rest = inside;
    return true;
  }
  if (!spans_lines) return false;
  throw problem("closes in the middle of a cell, at ", lines_.Where(),
                "; write a quote inside quotes twice");
}

// Many programs write TSV with no quoting. An open quote there is text when its line is a whole
// row, and either the next is one too or the quote is not in the last cell.
bool CsvReader::OpenQuoteIsText() {
  if (!IsWholeTsvRow(line_)) return false;
  const LineReader::LookAhead ahead(lines_);
  return line_.rfind('"') < line_.rfind('\t') || IsWholeTsvRow(lines_.Next().value_or(line_));
}

bool CsvReader::IsWholeTsvRow(std::string_view line) const {
  return separator_ == '\t' && width_ > 1 &&
         std::cmp_equal(std::ranges::count(line, '\t') + 1, width_);
}

std::string_view CsvReader::AfterSpaces(std::string_view text) const {
  return separator_ == ' ' ? text : text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

std::string AsCsvCell(std::string_view text) {
  const bool is_formula = text.size() > 1 && absl::StrContains("=+-@\t\r", text.front()) &&
                          !ParsePlainNumber(text).has_value();
  std::string cell = absl::StrCat(is_formula ? "'" : "", text);
  const bool is_plain =
      cell.find_first_of(",;\"\t\r\n") == std::string::npos && Trimmed(cell) == cell;
  return is_plain ? cell : absl::StrCat("\"", absl::StrReplaceAll(cell, {{"\"", "\"\""}}), "\"");
}

}  // namespace lockstep
