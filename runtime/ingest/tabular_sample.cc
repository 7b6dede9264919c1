#include "runtime/ingest/tabular_sample.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include "runtime/ingest/utf8.h"

namespace lockstep {

void ColumnSample::Add(const Cell& value, DecimalMark mark) {
  std::string buffer;
  const std::string_view cell = Trimmed(TextOf(value, buffer));
  if (!std::holds_alternative<std::string_view>(value)) mark = DecimalMark::kPoint;
  ends_.push_back((text_ += cell).size());
  if (IsMissing(cell, reader_version_)) {
    ++missing_;
    return;
  }
  if (const DecimalMark shown = MarkShownBy(cell); shown != DecimalMark::kUnknown) mark_ = shown;
  try {
    const std::optional<double> number = ParseNumber(cell, mark);
    if (number.has_value()) numbers_.push_back(*number);
    if (number.has_value() && HasLeadingZero(cell)) ++codes_;
    if (!number.has_value() && ParseInfinity(cell, reader_version_).has_value()) ++infinities_;
  } catch (const Error&) {
    ++doubtful_;
  }
}

std::string_view ColumnSample::operator[](int64_t row) const {
  const size_t begin = row > 0 ? ends_[row - 1] : 0;
  return std::string_view(text_).substr(begin, ends_[row] - begin);
}

int64_t ColumnSample::Distinct() const {
  std::unordered_set<std::string_view> seen;
  for (int64_t row = 0; row < size(); ++row) {
    if (!IsMissing((*this)[row], reader_version_)) seen.insert((*this)[row]);
  }
  return std::ssize(seen);
}

bool ColumnSample::IsNumeric() const {
  constexpr int64_t kManyValues = 20;
  const int64_t numeric = std::ssize(numbers_) + doubtful_ + infinities_;
  const int64_t others = size() - missing_ - numeric;
  if (codes_ > 0 || numeric < others) return false;
  if (others == 0 || (others <= std::max<int64_t>(1, size() / 100) && numeric > others))
    return true;
  // Quantities with a word such as "unknown" among them.
  const auto values = std::ssize(std::unordered_set<double>(numbers_.begin(), numbers_.end()));
  return values > kManyValues && values > 4 * (Distinct() - values);
}

bool ColumnSample::HasFractions() const {
  return std::ranges::any_of(numbers_, [](double x) { return x != std::trunc(x); });
}

bool TabularSample::HasRoom(int64_t rows, size_t columns) {
  constexpr int64_t kMostCells = 1 << 20;
  return rows < kMostRows && rows * static_cast<int64_t>(columns) < kMostCells;
}

void TabularSample::StartColumns() {
  for (std::string& name : names) {
    is_named.push_back(!name.empty());
    if (name.empty()) name = absl::StrCat("unnamed ", is_named.size());
  }
  columns.resize(names.size(), ColumnSample(reader_version));
}

std::vector<Column> TabularSample::ColumnsToRead() const {
  std::vector<Column> wanted;
  wanted.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i)
    wanted.push_back({names[i], "the first file", is_named[i]});
  return wanted;
}

bool TabularSample::AddRow(const Cells& cells, DecimalMark mark) {
  for (size_t i = 0; i < cells.size(); ++i) columns[i].Add(cells[i], mark);
  return HasRoom(rows(), cells.size());
}

const Names& UsualLabelNames() {
  static const auto* const names =
      new Names{"label", "labels", "click", "clicked", "is_click", "target", "class", "y"};
  return *names;
}

}  // namespace lockstep
