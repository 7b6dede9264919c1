#include "runtime/ingest/text/totals.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "runtime/ingest/numbers.h"

namespace lockstep {
namespace {

bool IsWordForTotals(std::string_view cell) {
  constexpr std::string_view kWords[] = {"total", "totals", "grand total", "subtotal", "sum"};
  // Most cells begin with a digit.
  if (cell.size() < 3 || (cell[0] > ' ' && cell[0] < 'G')) return false;
  cell = absl::StripSuffix(Trimmed(cell), ":");
  return std::ranges::any_of(kWords, [&](std::string_view word) {
    return cell.size() == word.size() && absl::EqualsIgnoreCase(cell, word);
  });
}

// Each column's sum, with its numbers read by one decimal mark.
class ColumnSums {
 public:
  explicit ColumnSums(DecimalMark mark) : mark_(mark) {}

  void Add(const TextCells& row) {
    sums_.resize(std::max(sums_.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      const double number = ParseNumber(Trimmed(row[i]), mark_).value_or(0);
      sums_[i].value += number;
      sums_[i].terms += number != 0 ? 1 : 0;
    }
  }

  bool HasOneIn(const TextCells& row) const {
    // A spreadsheet adds up its numbers before it rounds them for the file.
    constexpr double kRounding = 0.005;
    for (size_t i = 0; i < std::min(sums_.size(), row.size()); ++i) {
      const double total = ParseNumber(Trimmed(row[i]), mark_).value_or(0);
      if (sums_[i].terms > 1 && std::abs(sums_[i].value - total) < kRounding * std::abs(total))
        return true;
    }
    return false;
  }

 private:
  struct Sum {
    double value = 0;
    int64_t terms = 0;
  };

  DecimalMark mark_;
  std::vector<Sum> sums_;
};

std::optional<Remark> CheckTotalsBy(DecimalMark mark, LineReader& lines,
                                    const TabularLayout& layout, int64_t offset) {
  while (lines.line_number() < layout.lines_before_rows && !lines.AtEnd()) lines.Next();
  CsvReader reader(lines, layout.separator, layout.names.size());
  ColumnSums all(mark);
  ColumnSums since_subtotals(mark);
  std::optional<int64_t> subtotals_line;
  while (lines.offset() < offset && !lines.AtEnd()) {
    const int64_t line = lines.line_number() + 1;
    const TextCells& row = reader.ReadRow();
    if (!IsNamedLikeTotals(row)) {
      all.Add(row);
      since_subtotals.Add(row);
      continue;
    }
    if (!since_subtotals.HasOneIn(row)) return std::nullopt;
    subtotals_line = subtotals_line.value_or(line);
    since_subtotals = ColumnSums(mark);
  }
  const TextCells& last = reader.ReadRow();
  const bool has_sum = all.HasOneIn(last) || since_subtotals.HasOneIn(last);
  if (!subtotals_line.has_value()) return has_sum ? Remark::kTotals : Remark::kNamedLikeTotals;
  if (!has_sum) return std::nullopt;
  throw FileError(lines.Where(*subtotals_line),
                  "the row holds the totals of those above it; remove all rows of totals");
}

}  // namespace

bool IsNamedLikeTotals(const TextCells& row) {
  return std::ranges::any_of(row, IsWordForTotals) &&
         std::ranges::any_of(row, [](std::string_view cell) {
           return ParseNumber(Trimmed(cell), DecimalMark::kPoint).has_value();
         });
}

std::optional<Remark> CheckTotals(const LineReader& lines, const TabularLayout& layout,
                                  int64_t offset) {
  if (!lines.IsRegular()) return Remark::kTotals;
  std::optional<Remark> remark;
  for (const DecimalMark mark : {DecimalMark::kPoint, DecimalMark::kComma}) {
    LineReader again(lines.path(), lines.options());
    remark = CheckTotalsBy(mark, again, layout, offset);
    if (remark != Remark::kNamedLikeTotals) break;
  }
  return remark;
}

}  // namespace lockstep
