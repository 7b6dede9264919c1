#include "runtime/ingest/libsvm/libsvm_source.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "runtime/ingest/libsvm/libsvm.h"
#include "runtime/ingest/text/line_source.h"
#include "runtime/ingest/text/tabular_start.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

bool IsBlank(char c) { return c == ' ' || c == '\t'; }
bool IsDigit(char c) { return c >= '0' && c <= '9'; }

std::string_view WithoutComment(std::string_view line) { return line.substr(0, line.find('#')); }

// Removes the next word from `text` and returns it; empty when there is none.
std::string_view TakeWord(std::string_view& text) {
  const char* begin = text.data();
  const char* const last = begin + text.size();
  while (begin != last && IsBlank(*begin)) ++begin;
  const char* end = begin;
  while (end != last && !IsBlank(*end)) ++end;
  text = {end, last};
  return {begin, end};
}

// The end of the message for a line that cannot be parsed: what format it looks like instead.
std::string Hint(std::string_view line) {
  if (IsBinary(line)) return absl::StrCat("; ", kNotText);
  if (absl::StrContains(line, ':')) return "";
  return "; a LibSVM line is \"label index:value ...\", and this looks like CSV or another format. "
         "For a table, set data.format";
}

// The two numbers of a word such as "3:0.5".
std::optional<std::pair<double, double>> ParsePair(std::string_view word) {
  const std::optional<double> first = TakePlainNumber(word);
  if (!first.has_value() || !absl::ConsumePrefix(&word, ":")) return std::nullopt;
  const std::optional<double> second = ParsePlainNumber(word);
  return second.has_value() ? std::optional(std::pair(*first, *second)) : std::nullopt;
}

// Where rows need no label, XGBoost's "label:weight" looks like a first feature. This throws if
// every row ahead that starts with a pair could start with one, and something suggests that it
// does.
void RefuseWeightedLabels(LineReader& lines, const std::vector<std::string>& classes) {
  constexpr int kRowsLookedAt = 4096;
  const std::set<std::string> known(classes.begin(), classes.end());
  std::set<double> labels;
  std::string first_word;
  int64_t first_line = 0;
  bool has_weights = false;
  // Whether some pair is not below the next index, and whether all later indices ascend.
  bool breaks_order = false;
  std::optional<bool> rest_ascends;
  const LineReader::LookAhead ahead(lines);
  for (int rows = 0;
       rows < kRowsLookedAt && ahead.bytes() < LineReader::kLongestLine && !lines.AtEnd(); ++rows) {
    std::string_view rest = WithoutComment(lines.Next().value_or(""));
    const std::string_view word = TakeWord(rest);
    if (const std::optional<double> label = ParsePlainNumber(word)) labels.insert(*label);
    if (!absl::StrContains(word, ':')) continue;
    const auto pair = ParsePair(word);
    if (!pair || pair->second < 0 || (!known.empty() && !known.contains(NameOfNumber(pair->first))))
      return;
    if (first_line == 0) std::tie(first_word, first_line) = std::pair(word, lines.line_number());
    labels.insert(pair->first);
    has_weights = has_weights || pair->second != 1;
    for (std::optional<double> before; !rest.empty();) {
      const auto entry = ParsePair(TakeWord(rest));
      if (!entry.has_value()) continue;
      if (before.has_value()) rest_ascends = rest_ascends != false && *before < entry->first;
      breaks_order = breaks_order || (!before.has_value() && pair->first >= entry->first);
      before = entry->first;
    }
  }
  const bool is_likely =
      known.empty() ? breaks_order && rest_ascends == true : breaks_order || labels.size() > 1;
  if (!has_weights || !is_likely) return;
  throw FileError(lines.Where(first_line), Quoted(first_word),
                  " may be label:weight, which Lockstep does not read. Remove the weights, or if "
                  "it is a feature, start each row with ? in place of a label");
}

// A line holds feature ids and values already, so they go straight to the builder. The label is the
// row's only cell.
class LibSvmReader final : public LinePieceReader {
 public:
  LibSvmReader(const DataFiles& files, const RowSource::Piece& piece, const LibSvmRule& rule)
      : LinePieceReader(files, piece),
        features_(rule.features.value_or(kLargestLibSvmIndex + 1)),
        skips_larger_indices_(rule.skips_larger_indices),
        ignores_labels_(rule.labels.kind == LabelKind::kIgnored) {
    if (ignores_labels_) RefuseWeightedLabels(lines(), rule.labels.known);
    SeekTo(piece);
  }

  DecimalMark decimal_mark() const override { return DecimalMark::kPoint; }

  const Cells* Read(RowBuilder& rows) override {
    const std::string_view whole_line = lines().Next().value_or("");
    line_ = WithoutComment(whole_line);
    std::string_view rest = line_;
    const std::string_view label = TakeWord(rest);
    if (label.empty()) {
      if (lacks_label_ && line_ == whole_line && !lines().AtEnd())
        rows.Note(Remark::kBlankAmongUnlabelled, lines().line_number());
      return nullptr;
    }
    lacks_label_ = ignores_labels_ && absl::StrContains(label, ':');
    if (lacks_label_) {
      rest = line_;
    } else {
      CheckLabel(label);
    }
    while (!rest.empty()) {
      if (!TakeCommonEntry(rest, rows)) AddEntry(TakeWord(rest), rows);
    }
    rows.Merge();
    cells_[0] = label;
    return &cells_;
  }

 private:
  void CheckLabel(std::string_view word) const {
    if (ParsePlainNumber(word).has_value()) return;
    // Any placeholder will do for an ignored label, but not a whole row of another format.
    const bool is_libsvm_row = word == "?" || (absl::StrContains(line_, ':') &&
                                               word.find_first_of(",;|") == std::string_view::npos);
    if (ignores_labels_ && is_libsvm_row) return;
    if (absl::StrContains(word, ':'))
      throw BadInput("the row starts with ", Quoted(word),
                     " and not with a label; Lockstep does not read label:weight");
    throw BadInput("the label ", Quoted(word), " is not a finite number", Hint(line_));
  }

  // The fast path: takes one blank, an index in range and a good value from `text` in one pass.
  // Returns false, and takes nothing, for anything else.
  bool TakeCommonEntry(std::string_view& text, RowBuilder& rows) {
    constexpr ptrdiff_t kMostDigits = 10;
    const char* const first = text.data() + 1;
    const char* const last = text.data() + text.size();
    const char* at = first;
    uint64_t index = 0;
    for (; at != last && IsDigit(*at); ++at) index = index * 10 + (*at - '0');
    if (!IsBlank(text[0]) || at == first || at - first > kMostDigits || last - at < 2 ||
        *at != ':' || std::cmp_greater_equal(index, features_))
      return false;
    std::string_view rest(at + 1, last);
    const auto ends_word = [&] { return rest.empty() || IsBlank(rest[0]); };
    std::optional<double> value = 1;
    if (!absl::ConsumePrefix(&rest, "1") || !ends_word()) {
      rest = {at + 1, last};
      value = TakePlainNumber(rest);
      if (!value.has_value() || !ends_word()) return false;
    }
    Store(static_cast<int32_t>(index), *value, rows);
    text = rest;
    return true;
  }

  void AddEntry(std::string_view word, RowBuilder& rows) {
    if (word.empty() || word.starts_with("qid:")) return;
    int64_t index = 0;
    const auto [colon, error] = std::from_chars(word.begin(), word.end(), index);
    if (error == std::errc::invalid_argument || colon == word.end() || *colon != ':') {
      throw BadInput(Quoted(word), " is not index:value with a whole number for the index",
                     Hint(line_));
    }
    if (word.front() == '-') throw BadInput("the index in ", Quoted(word), " is negative");
    if (error != std::errc() || index > kLargestLibSvmIndex)
      throw BadInput("the index in ", Quoted(word), " is above the limit of ", kLargestLibSvmIndex);
    const std::optional<double> value = ParsePlainNumber({colon + 1, word.end()});
    if (!value.has_value() && std::ranges::count(word, ':') == 2) {
      throw BadInput(Quoted(word), " is not index:value; Lockstep does not read libffm's ",
                     "field:index:value, so remove the fields");
    }
    if (!value.has_value()) {
      throw BadInput("the value in ", Quoted(word), " is not a finite number that float32 can hold",
                     absl::StrContains(word, ',') ? "; LibSVM has decimal points" : "");
    }
    if (index < features_) return Store(static_cast<int32_t>(index), *value, rows);
    if (skips_larger_indices_) return rows.SkipEntry();
    throw BadInput("index ", index, " needs ", index + 1, " features, and the model has ",
                   features_);
  }

  // A stored zero would count as touching the embedding's row, which then moves under momentum or
  // weight decay.
  static void Store(int32_t index, double value, RowBuilder& rows) {
    if (value != 0) return rows.Add(index, static_cast<float>(value));
    rows.Mention(index);
  }

  const int64_t features_;
  const bool skips_larger_indices_;
  const bool ignores_labels_;
  std::string_view line_;
  // Whether the last row had no label.
  bool lacks_label_ = false;
  Cells cells_ = Cells(1);
};

class LibSvmSource final : public LineSource {
 public:
  LibSvmSource(const DataFiles& files, LibSvmRule rule)
      : LineSource(files), rule_(std::move(rule)) {}

  std::unique_ptr<Reader> Open(const Piece& piece,
                               const std::vector<Column>& /*columns*/) const override {
    return std::make_unique<LibSvmReader>(files(), piece, rule_);
  }

 private:
  const LibSvmRule rule_;
};

}  // namespace

RowFormat LibSvmFormat(const LibSvmRule& rule) {
  return {.recipe = absl::StrCat("libsvm ", rule.features.value_or(0),
                                 rule.skips_larger_indices ? " skip " : " ", rule.labels.Recipe()),
          .source_of = SourceMaker<LibSvmSource>(rule),
          .encoder = FeatureEncoder(rule.labels),
          .skipped_entries = absl::StrCat("with an index of ", rule.features.value_or(0),
                                          " or more, which the model has no weights for")};
}

bool HasLibSvmExtension(const std::filesystem::path& path) {
  const std::string extension = ExtensionOf(path);
  return extension == ".svm" || extension == ".libsvm" || extension == ".svmlight";
}

bool MayBeLibSvm(LineReader& lines) {
  constexpr int kRowsLookedAt = 30;
  bool has_separators = IsSpaceSeparated(lines);
  const LineReader::LookAhead ahead(lines);
  for (int rows = 0;
       rows < kRowsLookedAt && ahead.bytes() < LineReader::kLongestLine && !lines.AtEnd();) {
    const std::string_view line = Trimmed(WithoutComment(lines.Next().value_or("")));
    if (IsLibSvmRow(line)) return true;
    has_separators = has_separators || line.find_first_of("\t,;|") != std::string_view::npos;
    rows += line.empty() ? 0 : 1;
  }
  return !has_separators;
}

bool IsLibSvmRow(std::string_view line) {
  line = WithoutComment(line);
  if (!ParsePlainNumber(TakeWord(line)).has_value()) return false;
  int64_t pairs = 0;
  for (std::string_view word = TakeWord(line); !word.empty(); word = TakeWord(line), ++pairs) {
    const std::string_view index = word.substr(0, word.find(':'));
    if (index == word || (index != "qid" && !ParsePlainNumber(index).has_value())) return false;
  }
  return pairs > 0;
}

std::string_view LibSvmLabelOf(std::string_view line) {
  line = WithoutComment(line);
  return TakeWord(line);
}

}  // namespace lockstep
