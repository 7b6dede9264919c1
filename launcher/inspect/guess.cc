#include "launcher/inspect/guess.h"

#include <algorithm>

#include "launcher/inspect/label_guess.h"
#include "launcher/inspect/tower_guess.h"
#include "runtime/ingest/idx/idx_source.h"
#include "runtime/ingest/libsvm/libsvm_source.h"
#include "runtime/ingest/tabular/tabular_format.h"
#include "runtime/ingest/text/tabular_sampling.h"
#include "runtime/ingest/text/tabular_start.h"
#include "runtime/job/data_options.h"
#include "runtime/job/pretrained.h"

namespace lockstep {
namespace {

bool WantsLanguageModel(Settings& settings) {
  return settings.Name("model.kind") == "lstm_lm" || settings.Name("model.kind") == "gpt";
}

bool WantsTextClassifier(Settings& settings) {
  return settings.Name("model.kind") == "lstm_classifier" ||
         settings.Name("model.kind") == "bert_classifier";
}

constexpr int64_t kRowsLookedAt = 4096;

void Suggest(Settings& settings, const std::string& key, const std::string& value) {
  if (!settings.Has(key)) settings.Set(key, {.items = {value}, .origin = "inspect's guess"});
}

// `is_sparse` says whether the rows are mostly ids, which fm learns better than mlp.
void SuggestForLabels(const std::string& name, const ColumnSummary& labels,
                      const std::function<bool()>& is_sparse, Settings& settings) {
  const std::optional<size_t> task =
      settings.Choice("model.task", {"classification", "regression", "binary"});
  const int64_t classes = task == 1 ? 0 : GuessClasses(name, labels);
  const bool is_fm = settings.Name("model.kind") == "fm" || settings.Name("model.kind") == "dlrm";
  // fm and dlrm have no use for more than two classes.
  if (classes == 0 || (classes > 2 && is_fm && labels.numeric() == labels.filled()))
    Suggest(settings, "model.task", "regression");
  if (!settings.Has("model.kind")) {
    const bool needs_mlp = task == 2 || (task == 0 && classes == 0) || classes > 2;
    const bool needs_fm = settings.Has("model.factors");
    Suggest(settings, "model.kind", !needs_mlp && (needs_fm || is_sparse()) ? "fm" : "mlp");
  }
  if (classes == 2 && settings.Name("model.kind") == "mlp")
    Suggest(settings, "model.task", "binary");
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
  constexpr const char* kNames[] = {"csv", "tsv", "jsonl", "libsvm", "libsvm", "text"};
  if (const auto format = settings.Choice(
          "data.format", {"csv", "tsv", "jsonl", "libsvm", "libffm", "text", "parquet"});
      format && *format < std::size(kNames))
    return kNames[*format];
  if (const auto format = FormatByExtension(lines.path())) return kNames[static_cast<int>(*format)];
  if (HasLibSvmExtension(lines.path())) return "libsvm";
  if (WantsLanguageModel(settings)) return "text";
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
  return IsSpaceSeparated(lines) ? "csv" : "text";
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

// All labels count, since a file may be sorted by them.
ColumnSummary SummaryOfLibSvmLabels(LineReader& lines) {
  ColumnSummary labels(kRowsLookedAt, kRowsLookedAt);
  const CellStyle style;
  CellReader reader(style);
  while (!lines.AtEnd()) {
    std::string_view word = LibSvmLabelOf(Trimmed(lines.Next().value_or("")));
    if (const std::optional<double> label = TakePlainNumber(word)) labels.Add(*label, reader);
  }
  return labels;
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

// The summary of JSON Lines, which only the first rows go into.
TableSummary SummaryOfSample(const TabularSample& sample) {
  TableSummary summary{.rows = sample.rows()};
  for (const ColumnSample& column : sample.columns) {
    ColumnSummary& cells = summary.columns.emplace_back(kRowsLookedAt, kRowsLookedAt);
    const CellStyle style{DecimalMark::kPoint};
    CellReader reader(style);
    for (int64_t row = 0; row < column.size(); ++row) cells.Add(column[row], reader);
  }
  return summary;
}

// Chooses the label, and returns its position. For a file of texts, also chooses the model.
size_t SuggestColumns(const TabularSample& sample, bool is_json, Settings& settings, Guess& guess) {
  const std::optional<std::string> kind = settings.Name("model.kind");
  const bool wants_text = is_json || WantsTextClassifier(settings);
  const std::optional<size_t> text =
      wants_text || !kind.has_value() ? FindText(sample, settings, wants_text) : std::nullopt;
  const std::optional<std::string> named = settings.Word("data.label_column");
  const auto [label, others] = named.has_value() ? LabelGuess{FindLabel(sample, {.label = named})}
                                                 : GuessLabel(sample, guess.summary, text);
  if (!named.has_value()) {
    guess.label_notice =
        absl::StrCat("took the column ", Quoted(sample.names[label]),
                     " for the label; --set data.label_column=NAME chooses another",
                     others.empty() ? "" : ", such as " + ListOf(others));
  }
  Suggest(settings, "data.label_column", sample.names[label]);
  if (!sample.has_header && !settings.Has("data.header"))
    settings.Set("data.header", {.items = {false}});
  if (text.has_value()) {
    Suggest(settings, "data.text_column", sample.names[*text]);
    Suggest(settings, "model.kind", "lstm_classifier");
  }
  return label;
}

bool IsMostlyIds(const Survey& survey, DataOptions options, Settings settings) {
  ColumnChoices choices = ReadColumnChoices(settings);
  choices.valid_by.reset();
  return TableEncoding(survey, options, choices, {}).schema()->is_mostly_ids;
}

Guess GuessForTable(const Survey& survey, const DataOptions& options, const TabularSample& sample,
                    std::string format, Settings& settings) {
  Settings unasked = settings;
  Guess guess{std::move(format), sample,
              SummarizeTable(survey, options, sample, ReadColumnChoices(unasked))};
  if (settings.Has("model.user_columns") || settings.Has("model.item_columns"))
    Suggest(settings, "model.kind", "two_tower");
  if (settings.Name("model.kind") == "two_tower") {
    guess.label_notice = GuessTowers(sample, settings);
    if (!sample.has_header && !settings.Has("data.header"))
      settings.Set("data.header", {.items = {false}});
    return guess;
  }
  const size_t label = SuggestColumns(sample, /*is_json=*/false, settings, guess);
  if (!WantsTextClassifier(settings)) {
    SuggestForLabels(
        sample.has_header ? sample.names[label] : "", guess.summary.columns[label],
        [&] { return IsMostlyIds(survey, options, settings); }, settings);
  }
  return guess;
}

Guess GuessForParquet(const Survey& survey, const DataOptions& options, Settings& settings) {
  const DataFiles& files = survey.files;
  const TabularSample sample = SampleTabularFiles(files, options.tables, std::nullopt);
  if (sample.rows() == 0) throw BadInput(files.Names(), ": there are no rows");
  std::string format = "Parquet";
  if (files.paths().size() > 1) absl::StrAppend(&format, ", in ", files.paths().size(), " files");
  if (!sample.unsupported.empty())
    absl::StrAppend(&format, "; these columns' types cannot be read: ", ListOf(sample.unsupported));
  if (std::ranges::count(sample.is_named, true) == 1) Suggest(settings, "model.kind", "lstm_lm");
  if (WantsLanguageModel(settings)) {
    Suggest(settings, "data.text_column",
            sample.names[FindText(sample, settings, /*must=*/true).value_or(0)]);
    return {format};
  }
  if (!sample.unsupported.empty() && !settings.Has("data.ignore")) {
    settings.Set("data.ignore", {.items = {sample.unsupported.begin(), sample.unsupported.end()},
                                 .is_list = true});
  }
  Guess guess = GuessForTable(survey, options, sample, format, settings);
  // A model of texts reads only two columns.
  if (settings.Has("data.text_column")) settings.Erase("data.ignore");
  return guess;
}

}  // namespace

Guess GuessJob(const Survey& survey, Settings& settings) {
  Pretrained::SuggestKind(settings);
  const DataFiles& files = survey.files;
  Settings unasked = settings;
  DataOptions options = ReadDataOptions(unasked, /*reads_tabular=*/true);
  options.tables.is_parquet = FoldCase(unasked.Name("data.format").value_or("")) == "parquet";
  if (StartsWithParquet(files, options.tables)) return GuessForParquet(survey, options, settings);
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
    const bool has_fields = IsLibFfm(*lines);
    SuggestForLabels("", SummaryOfLibSvmLabels(*lines), [] { return true; }, settings);
    return {has_fields ? "libffm" : "LibSVM"};
  }
  if (format == "jsonl") {
    const TabularSample sample = SampleJsonLines(*lines);
    Guess guess{"JSON Lines", sample, SummaryOfSample(sample)};
    SuggestColumns(sample, /*is_json=*/true, settings, guess);
    Suggest(settings, "data.format", format);
    return guess;
  }
  const TabularSample sample =
      SampleTabularFiles(files, options.tables, settings.Word("data.label_column"));
  options.tables.KeepSpaceOf(sample);
  const bool has_tabs = sample.separator == '\t';
  Suggest(settings, "data.format", has_tabs ? "tsv" : "csv");
  if (sample.separator == ' ') Suggest(settings, "data.separator", " ");
  return GuessForTable(
      survey, options, sample,
      absl::StrCat(
          has_tabs ? "TSV" : "CSV", ", separated by ", Quoted({&sample.separator, 1}), ", with ",
          sample.has_header ? absl::StrCat("a header on line ", sample.header_line) : "no header"),
      settings);
}

}  // namespace lockstep
