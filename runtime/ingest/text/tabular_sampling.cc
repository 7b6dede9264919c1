#include "runtime/ingest/text/tabular_sampling.h"

#include <functional>
#include <numeric>

namespace lockstep {
namespace {

constexpr size_t kMostSampledBytes = size_t{32} << 20;

// Gives `visit` the good rows ahead until it returns false. Returns whether that was all of them.
bool LookAtRows(LineReader& lines, TabularReader& reader,
                const std::function<bool(const Cells&)>& visit) {
  const LineReader::LookAhead ahead(lines);
  int64_t bad_rows = 0;
  while (!lines.AtEnd() && ahead.bytes() < kMostSampledBytes) {
    const Cells* cells = nullptr;
    try {
      cells = reader.Read();
    } catch (const Error&) {
      // The bad row is reported later, when the file is read in full.
      if (++bad_rows > TabularSample::kMostRows) return false;
    }
    if (cells != nullptr && !visit(*cells)) return false;
  }
  return lines.AtEnd();
}

TabularSample EmptySample(const LineReader& lines, const TabularLayout& layout) {
  TabularSample sample{.where = lines.Where(layout.line),
                       .names = layout.names,
                       .has_header = layout.has_header,
                       .reader_version = lines.reader_version(),
                       .separator = layout.separator,
                       .header_line = layout.line};
  if (layout.names.size() < 2) {
    throw BadInput(sample.where, ": the table has one column. Set data.separator, or data.format ",
                   "if this is no table");
  }
  sample.StartColumns();
  return sample;
}

}  // namespace

void SampleTextFile(const DataFiles& files, size_t file, TabularFiles& settings,
                    const std::optional<std::string>& label_column,
                    std::optional<TabularSample>& sample) {
  Names likely_names = label_column.has_value() ? Names{*label_column} : UsualLabelNames();
  // A number gives the label's position, and data could match it.
  std::erase_if(likely_names, [](const auto& name) { return ParsePlainNumber(name).has_value(); });
  const std::shared_ptr<LineReader> lines = files.Open<LineReader>(file);
  const LineReader::LookAhead ahead(*lines);
  std::optional<TabularReader> reader;
  if (sample.has_value()) {
    reader.emplace(
        *lines, settings.OptionsLikeFirst(lines->path(), file, sample->has_header, sample->names),
        sample->ColumnsToRead());
  } else if (const auto layout =
                 GuessLayout(*lines, settings.OptionsFor(lines->path()), likely_names)) {
    sample = EmptySample(*lines, *layout);
    settings.KeepSpaceOf(*sample);
    reader.emplace(*lines, *layout);
  } else {
    return;
  }
  std::vector<size_t> places(sample->columns.size());
  std::iota(places.begin(), places.end(), 0);
  AddRowsAhead(*lines, *reader, FindDecimalMark(settings, *lines, *reader, places), *sample);
}

void AddRowsAhead(LineReader& lines, TabularReader& reader, DecimalMark mark,
                  TabularSample& sample) {
  sample.is_whole =
      LookAtRows(lines, reader, [&](const Cells& cells) { return sample.AddRow(cells, mark); });
}

DecimalMark FindDecimalMark(const TabularFiles& settings, LineReader& lines, TabularReader reader,
                            const std::vector<size_t>& places, DecimalMark known) {
  if (settings.decimal != DecimalMark::kUnknown || places.empty()) return settings.decimal;
  bool has_points = false;
  bool has_commas = false;
  int64_t rows = 0;
  LookAtRows(lines, reader, [&](const Cells& cells) {
    for (const size_t place : places) {
      const DecimalMark mark = MarkShownBy(Trimmed(std::get<std::string_view>(cells[place])));
      has_points = has_points || mark == DecimalMark::kPoint;
      has_commas = has_commas || mark == DecimalMark::kComma;
    }
    ++rows;
    return !has_points && TabularSample::HasRoom(rows, cells.size());
  });
  if (has_points != has_commas) return has_points ? DecimalMark::kPoint : DecimalMark::kComma;
  if (has_points) return DecimalMark::kUnknown;
  // Semicolons come mostly from places that write a thousand as 1.000.
  return known == DecimalMark::kUnknown && reader.separator() == ';' ? DecimalMark::kEither : known;
}

}  // namespace lockstep
