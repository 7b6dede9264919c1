#include "runtime/data/csv_reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ops/engine/error.h"
#include "runtime/data/tokens.h"

namespace lockstep {
namespace {

std::string_view AfterSpaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

}  // namespace

CsvReader::CsvReader(LineReader& lines) : lines_(lines), next_line_(NextUtf8Line(lines)) {}

bool CsvReader::Advance() {
  if (!next_line_.has_value()) return false;
  line_ = *next_line_;
  where_ = lines_.Where();
  next_line_ = NextUtf8Line(lines_);
  return true;
}

bool CsvReader::NextLine(std::string_view separators) {
  const std::string empty = absl::StrCat(" \t", separators);
  for (skipped_lines_ = 0; Advance(); ++skipped_lines_) {
    if (line_.find_first_not_of(empty) != std::string::npos) return true;
  }
  return false;
}

bool CsvReader::IsWholeTsvRow(std::string_view line, char separator) const {
  return separator == '\t' && width_ > 1 &&
         std::cmp_equal(std::ranges::count(line, '\t') + 1, width_);
}

std::vector<std::string> CsvReader::ReadRow(char separator, size_t width) {
  width_ = width;
  // Many programs write TSV with no quoting, so an open quote there may be text. It is, when this
  // line is a whole row, and either the next is one too or the quote is not in the last cell.
  const bool stands_alone =
      IsWholeTsvRow(line_, separator) && (IsWholeTsvRow(next_line_.value_or(line_), separator) ||
                                          line_.rfind('"') < line_.rfind('\t'));
  return Split(separator, /*may_span_lines=*/!stands_alone);
}

std::vector<std::string> CsvReader::Split(char separator, bool may_span_lines) {
  std::vector<std::string> cells;
  for (std::string_view rest = line_;; rest.remove_prefix(1)) {
    if (std::optional<std::string> quoted = TakeQuoted(rest, separator, may_span_lines)) {
      cells.push_back(std::move(*quoted));
    } else {
      rest.remove_prefix(cells.emplace_back(rest.substr(0, rest.find(separator))).size());
    }
    if (rest.empty()) return cells;
  }
}

std::optional<std::string> CsvReader::TakeQuoted(std::string_view& rest, char separator,
                                                 bool may_span_lines) {
  std::string_view inside = AfterSpaces(rest);
  if (!absl::ConsumePrefix(&inside, "\"")) return std::nullopt;
  std::string cell;
  bool spans_lines = false;
  while (true) {
    const size_t quote = inside.find('"');
    cell += inside.substr(0, quote);
    if (quote == std::string_view::npos) {
      if (!may_span_lines) return std::nullopt;
      if (spans_lines && IsWholeTsvRow(line_, separator)) {
        throw BadInput("a quote that opens on this line would swallow the row at ", where_,
                       "; quote the whole cell, and write a quote inside it twice");
      }
      if (cell.size() > LineReader::kLongestLine)
        throw BadInput("a quoted cell is longer than the limit of ", LineReader::kLongestLine >> 20,
                       " MiB; is a quote left open?");
      if (!Advance()) throw BadInput("a quote that opens on this line is never closed");
      cell += '\n';
      inside = line_;
      spans_lines = true;
      continue;
    }
    inside.remove_prefix(quote + 1);
    if (!absl::ConsumePrefix(&inside, "\"")) break;
    cell += '"';
  }
  inside = AfterSpaces(inside);
  if (inside.empty() || inside.front() == separator) {
    rest = inside;
    return cell;
  }
  if (!spans_lines) return std::nullopt;
  throw BadInput("a quote that opens on this line closes in the middle of a cell, at ", where_,
                 "; write a quote inside quotes twice");
}

}  // namespace lockstep
