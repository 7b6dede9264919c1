#include "runtime/ingest/text/csv_reader.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

// Whether a spreadsheet would run the cell. Some trim a cell first, and some take full-width signs.
bool IsFormula(std::string_view cell) {
  constexpr std::string_view kSigns[] = {"=", "+", "-", "@", "＝", "＋", "－", "＠"};
  if (cell.size() > 1 && (cell.front() == '\t' || cell.front() == '\r')) return true;
  cell = Trimmed(cell);
  const auto leads = [&](std::string_view sign) { return cell.starts_with(sign) && cell != sign; };
  if (std::ranges::none_of(kSigns, leads)) return false;
  // A number may have a decimal comma or grouped thousands.
  double number = 0;
  return cell.find_first_not_of("0123456789+-.,eE") != std::string_view::npos ||
         !(absl::SimpleAtod(absl::StrReplaceAll(cell, {{",", ""}}), &number) ||
           absl::SimpleAtod(absl::StrReplaceAll(cell, {{".", ""}, {",", "."}}), &number));
}

// A bit for each of up to 64 bytes, which is set where the byte is `wanted`.
uint64_t PlacesOf(char wanted, std::string_view bytes) {
  uint64_t places = 0;
  size_t at = 0;
  for (; at + 8 <= bytes.size(); at += 8) {
    constexpr uint64_t kOnes = 0x0101010101010101;
    constexpr uint64_t kLow = 0x7F * kOnes;
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, 8);
    word ^= kOnes * static_cast<unsigned char>(wanted);
    // This has the top bit of each byte that is now 0, and the product gathers those bits.
    const uint64_t zeros = ~(((word & kLow) + kLow) | word | kLow);
    places |= (zeros * 0x0002040810204081 >> 56) << at;
  }
  for (; at < bytes.size(); ++at) places |= uint64_t{bytes[at] == wanted ? 1U : 0U} << at;
  return places;
}

}  // namespace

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

// Cells are short, so marking the separators of 64 bytes at once beats a search for each.
void CsvReader::SplitPlain(std::string_view line) {
  cells_.clear();
  const char* cell = line.data();
  for (size_t begin = 0; begin < line.size() && cells_.size() <= kMostColumns; begin += 64) {
    for (uint64_t marks = PlacesOf(separator_, line.substr(begin, 64)); marks != 0;
         marks &= marks - 1) {
      const char* const end = line.data() + begin + std::countr_zero(marks);
      cells_.emplace_back(std::exchange(cell, end + 1), end);
    }
  }
  cells_.emplace_back(cell, line.data() + line.size());
  if (cells_.size() > kMostColumns) cells_.resize(kMostColumns + 1);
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
  std::string cell = absl::StrCat(IsFormula(text) ? "'" : "", text);
  const bool is_plain =
      cell.find_first_of(",;\"\t\r\n") == std::string::npos && Trimmed(cell) == cell;
  return is_plain ? cell : absl::StrCat("\"", absl::StrReplaceAll(cell, {{"\"", "\"\""}}), "\"");
}

}  // namespace lockstep
