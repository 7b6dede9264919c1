#include "runtime/ingest/formats/tabular_sample.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "runtime/ingest/text/tokens.h"

namespace lockstep {
namespace {

constexpr int64_t kMostRows = 4096;
constexpr int64_t kMostCells = 1 << 20;
constexpr size_t kMostBytes = size_t{32} << 20;

// Gives `visit` the good rows ahead until it returns false. Returns whether that was all of them.
bool LookAtRows(LineReader& lines, TabularReader& reader,
                const std::function<bool(const Cells&)>& visit) {
  const LineReader::LookAhead ahead(lines);
  int64_t bad_rows = 0;
  while (!lines.AtEnd() && ahead.bytes() < kMostBytes) {
    const Cells* cells = nullptr;
    try {
      cells = reader.Read();
    } catch (const Error&) {
      // The parser tells of it in its turn.
      if (++bad_rows > kMostRows) return false;
    }
    if (cells != nullptr && !visit(*cells)) return false;
  }
  return lines.AtEnd();
}

TabularSample EmptySample(const LineReader& lines, const TabularLayout& layout) {
  TabularSample sample{.where = lines.Where(layout.line),
                       .layout = layout,
                       .reader_version = lines.reader_version()};
  if (layout.names.size() < 2) {
    throw BadInput(sample.where, ": the table has one column. Set data.separator, or data.format ",
                   "if this is no table");
  }
  for (std::string& name : sample.layout.names) {
    sample.is_named.push_back(!name.empty());
    if (name.empty()) name = absl::StrCat("unnamed ", sample.is_named.size());
  }
  sample.columns.resize(layout.names.size(), ColumnSample(sample.reader_version));
  return sample;
}

}  // namespace

void ColumnSample::Add(std::string_view cell, DecimalMark mark) {
  cell = Trimmed(cell);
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

void TabularSample::AddRows(LineReader& lines, TabularReader& reader, DecimalMark mark) {
  is_whole = LookAtRows(lines, reader, [&](const Cells& cells) {
    for (size_t i = 0; i < cells.size(); ++i) columns[i].Add(cells[i], mark);
    return rows() < kMostRows && rows() * std::ssize(cells) < kMostCells;
  });
}

const Names& UsualLabelNames() {
  static const auto* const names =
      new Names{"label", "labels", "click", "clicked", "is_click", "target", "class", "y"};
  return *names;
}

TabularSample SampleTabularFiles(const Source& source, TabularFiles files,
                                 const std::optional<std::string>& label_column) {
  std::optional<TabularSample> sample;
  Names likely_names = label_column.has_value() ? Names{*label_column} : UsualLabelNames();
  // A number gives the label's position, and data could match it.
  std::erase_if(likely_names, [](const auto& name) { return ParsePlainNumber(name).has_value(); });
  for (size_t file = 0; file < source.files().size() && (!sample || sample->is_whole); ++file) {
    const std::shared_ptr<LineReader> lines = source.Open(file);
    const LineReader::LookAhead ahead(*lines);
    std::optional<TabularReader> reader;
    if (sample.has_value()) {
      std::vector<Column> columns;
      const TabularLayout& first = sample->layout;
      columns.reserve(first.names.size());
      for (size_t i = 0; i < first.names.size(); ++i)
        columns.push_back({first.names[i], "the first file", sample->is_named[i]});
      reader.emplace(*lines, OptionsLikeFirst(files, *lines, file, first.has_header, first.names),
                     columns);
    } else if (const auto layout =
                   GuessLayout(*lines, files.OptionsFor(lines->path()), likely_names)) {
      sample = EmptySample(*lines, *layout);
      files.KeepSpaceOf(*layout);
      reader.emplace(*lines, *layout);
    } else {
      continue;
    }
    std::vector<size_t> places(sample->columns.size());
    std::iota(places.begin(), places.end(), 0);
    sample->AddRows(*lines, *reader, FindDecimalMark(files, *lines, *reader, places));
  }
  if (!sample.has_value()) throw BadInput(source.Names(), ": there are no rows");
  return *sample;
}

TabularOptions OptionsLikeFirst(const TabularFiles& files, const LineReader& lines, size_t file,
                                bool had_header, const Names& names) {
  TabularOptions options = files.OptionsFor(lines.path());
  if (options.names.empty()) options.names = names;
  // A file that was split into shards has its header in the first alone.
  options.by_position = options.by_position || !had_header;
  options.may_lack_header = file > 0;
  options.expects_no_header = !had_header;
  return options;
}

DecimalMark FindDecimalMark(const TabularFiles& files, LineReader& lines, TabularReader reader,
                            const std::vector<size_t>& places, DecimalMark known) {
  if (files.decimal != DecimalMark::kUnknown || places.empty()) return files.decimal;
  bool has_points = false;
  bool has_commas = false;
  int64_t rows = 0;
  LookAtRows(lines, reader, [&](const Cells& cells) {
    for (const size_t place : places) {
      const DecimalMark mark = MarkShownBy(Trimmed(cells[place]));
      has_points = has_points || mark == DecimalMark::kPoint;
      has_commas = has_commas || mark == DecimalMark::kComma;
    }
    ++rows;
    return !has_points && rows < kMostRows && rows * std::ssize(cells) < kMostCells;
  });
  if (has_points != has_commas) return has_points ? DecimalMark::kPoint : DecimalMark::kComma;
  if (has_points) return DecimalMark::kUnknown;
  // Semicolons come mostly from places that write a thousand as 1.000.
  return known == DecimalMark::kUnknown && reader.separator() == ';' ? DecimalMark::kEither : known;
}

}  // namespace lockstep
