#include "launcher/inspect/guess.h"

#include <algorithm>

#include "runtime/ingest/idx/idx_source.h"
#include "runtime/ingest/libsvm/libsvm_source.h"
#include "runtime/ingest/tabular_recipe.h"
#include "runtime/ingest/text/tabular_sampling.h"
#include "runtime/ingest/text/tabular_start.h"
#include "runtime/job/data_options.h"

namespace lockstep {
namespace {

constexpr int64_t kRowsLookedAt = 4096;

void Suggest(Settings& settings, const std::string& key, const std::string& value) {
  if (!settings.Has(key)) settings.Set(key, {.items = {value}, .origin = "inspect's guess"});
}

void SuggestForLabels(const ColumnSample& labels, Settings& settings) {
  constexpr int64_t kMostLikelyClasses = 100;
  const int64_t distinct = labels.Distinct();
  const bool seldom_repeats = distinct > 10 && 2 * distinct > labels.size();
  const bool is_quantity =
      distinct > 2 && labels.IsNumeric() &&
      (labels.HasFractions() || seldom_repeats || distinct > kMostLikelyClasses);
  Suggest(settings, "model.kind", distinct > 2 && !is_quantity ? "mlp" : "fm");
  if (is_quantity && settings.Name("model.kind") == "fm")
    Suggest(settings, "model.task", "regression");
}

void ForEachLineAhead(LineReader& lines, const std::function<void(std::string_view)>& visit) {
  const LineReader::LookAhead ahead(lines);
  for (int64_t row = 0;
       row < kRowsLookedAt && ahead.bytes() < LineReader::kLongestLine && !lines.AtEnd(); ++row) {
    if (const std::string_view line = Trimmed(lines.Next().value_or("")); !line.empty())
      visit(line);
  }
}

bool HasEvenColumns(LineReader& lines) {
  return std::ranges::any_of(ReadStarts(lines, kUsualSeparators), [](const TabularStart& start) {
    return 4 * start.rows_of_width >= 3 * std::ssize(start.rows);
  });
}

// The file's format, as a value of data.format.
std::string FormatOf(LineReader& lines, Settings& settings) {
  constexpr const char* kNames[] = {"csv", "tsv", "jsonl", "libsvm", "text"};
  if (const auto format = settings.Choice("data.format", {"csv", "tsv", "jsonl", "libsvm", "text"}))
    return kNames[*format];
  if (const auto format = FormatByExtension(lines.path())) return kNames[static_cast<int>(*format)];
  if (HasLibSvmExtension(lines.path())) return "libsvm";
  int64_t rows = 0;
  int64_t as_libsvm = 0;
  int64_t as_json = 0;
  ForEachLineAhead(lines, [&](std::string_view line) {
    rows += line.starts_with('#') ? 0 : 1;
    as_libsvm += IsLibSvmRow(line) ? 1 : 0;
    as_json += line.starts_with('{') && line.ends_with('}') ? 1 : 0;
  });
  if (4 * as_libsvm > rows) return "libsvm";
  if (2 * as_json > rows) return "jsonl";
  if (settings.Has("data.separator") || HasEvenColumns(lines)) return "csv";
  return settings.Name("model.kind") != "lstm_lm" && IsSpaceSeparated(lines) ? "csv" : "text";
}

TabularSample SampleJsonLines(LineReader& lines) {
  TabularSample sample{.where = lines.Where(1)};
  try {
    ForEachLineAhead(lines, [&](std::string_view line) {
      if (sample.names.empty()) sample.names = KeysOfScalars(line);
    });
  } catch (const Error& error) {
    throw BadInput(lines.path().string(), ": ", error.what());
  }
  if (sample.names.size() < 2) throw BadInput(sample.where, ": there is no text and label");
  std::vector<Column> columns;
  for (const std::string& name : sample.names) columns.push_back({name, "the first line"});
  sample.is_named.assign(columns.size(), true);
  sample.columns.resize(columns.size());
  TabularReader reader(lines, {.format = TabularFormat::kJsonLines}, columns);
  AddRowsAhead(lines, reader, DecimalMark::kPoint, sample);
  return sample;
}

double WordsInACell(const ColumnSample& column) {
  int64_t spaces = 0;
  for (int64_t row = 0; row < column.size(); ++row) spaces += std::ranges::count(column[row], ' ');
  return 1 + static_cast<double>(spaces) / static_cast<double>(std::max<int64_t>(column.size(), 1));
}

std::optional<size_t> FindText(const TabularSample& sample, Settings& settings, bool must) {
  constexpr double kWordsOfASentence = 4;
  const std::string name = settings.Word("data.text_column").value_or("text");
  if (const auto named = FindColumns(sample.names, {{name}})[0]) return named;
  const auto wordiest = std::ranges::max_element(sample.columns, {}, WordsInACell);
  // Beside many other columns, a text is more likely a name or a note.
  const bool is_prose = WordsInACell(*wordiest) >= kWordsOfASentence &&
                        sample.columns.size() <= 4 && 2 * wordiest->Distinct() > wordiest->size();
  return must || is_prose ? std::optional<size_t>(wordiest - sample.columns.begin()) : std::nullopt;
}

// The position of the label's column. Where training would refuse to guess, this picks the last or
// the first column if it has two values, or else the last. It passes over columns with missing
// cells, which are more likely notes.
size_t GuessLabel(const TabularSample& sample, Settings& settings, std::optional<size_t> text) {
  const std::optional<std::string> named = settings.Word("data.label_column");
  for (const int64_t most_classes : {int64_t{2}, INT64_MAX}) {
    try {
      return FindLabel(sample, {.label = named, .most_classes = most_classes});
    } catch (const Error&) {
      if (named.has_value()) throw;
    }
  }
  std::vector<size_t> others;
  for (size_t i = sample.columns.size(); i-- > 0;) {
    if (i != text && sample.is_named[i]) others.push_back(i);
  }
  if (others.empty()) return 0;
  const auto has_gaps = [&](size_t i) { return sample.columns[i].missing() > 0; };
  if (!std::ranges::all_of(others, has_gaps)) std::erase_if(others, has_gaps);
  for (const size_t i : {others.front(), others.back()}) {
    if (sample.columns[i].Distinct() == 2) return i;
  }
  return others.front();
}

void SuggestForTabular(const TabularSample& sample, bool is_json, Settings& settings) {
  const std::optional<std::string> kind = settings.Name("model.kind");
  const bool wants_text = is_json || kind == "lstm_classifier";
  const std::optional<size_t> text =
      wants_text || !kind.has_value() ? FindText(sample, settings, wants_text) : std::nullopt;
  const size_t label = GuessLabel(sample, settings, text);
  Suggest(settings, "data.label_column", sample.names[label]);
  if (!sample.has_header && !settings.Has("data.header"))
    settings.Set("data.header", {.items = {false}});
  if (!text.has_value()) return SuggestForLabels(sample.columns[label], settings);
  Suggest(settings, "data.text_column", sample.names[*text]);
  Suggest(settings, "model.kind", "lstm_classifier");
}

}  // namespace

Guess GuessJob(const DataFiles& files, Settings& settings) {
  const std::shared_ptr<LineReader> lines = files.Open<LineReader>(0);
  if (StartsLikeIdx(*lines)) {
    Suggest(settings, "model.kind", "resnet");
    return {absl::StrCat("IDX, with images of ", ImageShapeOf(files))};
  }
  const std::string format = FormatOf(*lines, settings);
  if (format == "text") {
    Suggest(settings, "model.kind", "lstm_lm");
    return {"plain text"};
  }
  if (format == "libsvm") {
    ColumnSample labels;
    ForEachLineAhead(*lines, [&](std::string_view line) {
      const std::optional<double> label = ParsePlainNumber(LibSvmLabelOf(line));
      if (label.has_value()) labels.Add(NameOfNumber(*label), DecimalMark::kPoint);
    });
    SuggestForLabels(labels, settings);
    return {"LibSVM"};
  }
  if (format == "jsonl") {
    Guess guess{"JSON Lines", SampleJsonLines(*lines)};
    SuggestForTabular(*guess.sample, /*is_json=*/true, settings);
    Suggest(settings, "data.format", format);
    return guess;
  }
  Settings unasked = settings;
  TabularSample sample =
      SampleTabularFiles(files, ReadDataOptions(unasked, /*reads_tabular=*/true).tables,
                         settings.Word("data.label_column"));
  SuggestForTabular(sample, /*is_json=*/false, settings);
  const bool has_tabs = sample.separator == '\t';
  Suggest(settings, "data.format", has_tabs ? "tsv" : "csv");
  if (sample.separator == ' ') Suggest(settings, "data.separator", " ");
  return {
      absl::StrCat(
          has_tabs ? "TSV" : "CSV", ", separated by ", Quoted({&sample.separator, 1}), ", with ",
          sample.has_header ? absl::StrCat("a header on line ", sample.header_line) : "no header"),
      std::move(sample)};
}

}  // namespace lockstep
