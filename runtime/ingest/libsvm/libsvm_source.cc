#include "runtime/ingest/libsvm/libsvm_source.h"

#include <algorithm>
#include <charconv>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "runtime/ingest/libsvm/dialect.h"
#include "runtime/ingest/libsvm/libsvm.h"
#include "runtime/ingest/libsvm/words.h"
#include "runtime/ingest/text/line_source.h"
#include "runtime/ingest/text/tabular_start.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

using libsvm::BeforeColon;
using libsvm::HasField;
using libsvm::IsBlank;
using libsvm::IsDigit;
using libsvm::StartsWithIndex;
using libsvm::TakeWord;
using libsvm::WithoutComment;

// The end of the message for a line that cannot be parsed: what format it looks like instead.
std::string Hint(std::string_view line) {
  if (IsBinary(line)) return absl::StrCat("; ", kNotText);
  if (absl::StrContains(line, ':')) return "";
  return "; a LibSVM line is \"label index:value ...\", and this looks like CSV or another format. "
         "For a table, set data.format";
}

// A line holds feature ids and values already, so they go straight to the builder. The label is the
// row's only cell.
class LibSvmReader final : public LinePieceReader {
 public:
  LibSvmReader(const DataFiles& files, const RowSource::Piece& piece, const LibSvmRule& rule)
      : LinePieceReader(files, piece),
        features_(rule.features.value_or(kLargestLibSvmIndex + 1)),
        skips_larger_indices_(rule.skips_larger_indices),
        ignores_labels_(rule.labels.kind == LabelKind::kIgnored),
        dialect_(libsvm::FindDialect(lines(), rule)) {
    SeekTo(piece);
  }

  DecimalMark decimal_mark() const override { return DecimalMark::kPoint; }

  const Cells* Read(RowBuilder& rows) override {
    const std::string_view whole_line = lines().Next().value_or("");
    line_ = WithoutComment(whole_line);
    std::string_view rest = line_;
    std::string_view label = TakeWord(rest);
    if (label.empty()) {
      if (lacks_label_ && line_ == whole_line && !lines().AtEnd())
        rows.Note(Remark::kBlankAmongUnlabelled, lines().line_number());
      return nullptr;
    }
    if (dialect_.has_weights && !label.starts_with("qid:") && std::ranges::count(label, ':') == 1)
      TakeWeight(label, rows);
    lacks_label_ = ignores_labels_ && absl::StrContains(label, ':');
    if (lacks_label_) {
      rest = line_;
    } else {
      CheckLabel(label);
    }
    if (dialect_.has_fields) AddFields(std::exchange(rest, {}), rows);
    while (!rest.empty()) {
      if (!TakeCommonEntry(rest, rows)) AddEntry(TakeWord(rest), rows);
    }
    rows.Merge();
    cells_[0] = label;
    return &cells_;
  }

 private:
  // Cuts the weight off a word such as "1:0.5".
  void TakeWeight(std::string_view& word, RowBuilder& rows) const {
    const std::string_view label = BeforeColon(word);
    if (label.empty()) throw BadInput(Quoted(word), " has no label before its weight");
    if (!ignores_labels_) {
      const std::optional<double> weight = ParsePlainNumber(word.substr(label.size() + 1));
      if (!weight.has_value())
        throw BadInput("the weight in ", Quoted(word), " is not a finite number");
      rows.SetWeight(*weight);
    }
    word = label;
  }

  void CheckLabel(std::string_view word) const {
    if (ParsePlainNumber(word).has_value()) return;
    // Any placeholder will do for an ignored label, but not a whole row of another format.
    const bool is_libsvm_row = word == "?" || (absl::StrContains(line_, ':') &&
                                               word.find_first_of(",;|") == std::string_view::npos);
    if (ignores_labels_ && is_libsvm_row) return;
    if (absl::StrContains(word, ':')) {
      throw BadInput(
          "the row starts with ", Quoted(word), " and not with a label",
          HasField(word) ? "" : "; if that is label:weight, set data.weighted_labels = true");
    }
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

  // As in libffm, the index alone says which feature it is. No built-in model needs the field.
  void AddFields(std::string_view text, RowBuilder& rows) {
    fields_.clear();
    for (std::string_view word = TakeWord(text); !word.empty(); word = TakeWord(text)) {
      if (word.starts_with("qid:")) continue;
      if (!HasField(word) || !StartsWithIndex(word)) {
        throw BadInput(Quoted(word), " is not libffm's field:index:value, with whole numbers for ",
                       "the field and the index");
      }
      const std::string_view field = BeforeColon(word);
      fields_.emplace_back(AddPair(word.substr(field.size() + 1), rows), field);
    }
    std::ranges::sort(fields_);
    const auto clash = [](const auto& a, const auto& b) { return a.first == b.first && a != b; };
    if (std::ranges::adjacent_find(fields_, clash) != fields_.end())
      rows.Note(Remark::kIndexInTwoFields, lines().line_number());
  }

  void AddEntry(std::string_view word, RowBuilder& rows) {
    if (!word.empty() && !word.starts_with("qid:")) AddPair(word, rows);
  }

  // Adds a word such as "3:0.5", and returns its index.
  int64_t AddPair(std::string_view word, RowBuilder& rows) {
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
    if (!value.has_value() && HasField(word)) {
      throw BadInput(Quoted(word), " is not index:value, as the features in the file's first rows ",
                     "are; a file is either LibSVM or libffm");
    }
    if (!value.has_value()) {
      throw BadInput("the value in ", Quoted(word), " is not a finite number that float32 can hold",
                     absl::StrContains(word, ',') ? "; LibSVM has decimal points" : "");
    }
    if (index < features_) {
      Store(static_cast<int32_t>(index), *value, rows);
    } else if (skips_larger_indices_) {
      rows.SkipEntry();
    } else {
      throw BadInput("index ", index, " needs ", index + 1, " features, and the model has ",
                     features_);
    }
    return index;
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
  const libsvm::Dialect dialect_;
  std::string_view line_;
  // The index and the field of each feature in a libffm row.
  std::vector<std::pair<int64_t, std::string_view>> fields_;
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
  const auto [stated, were_trained_on, lowest_index] = rule.weights;
  return {
      .recipe = absl::StrCat("libsvm ", rule.features.value_or(0),
                             !stated.has_value() ? ""
                             : *stated           ? " weights"
                                                 : " no weights",
                             were_trained_on ? absl::StrCat(" weighted from ", lowest_index) : "",
                             rule.skips_larger_indices ? " skip " : " ", rule.labels.Recipe()),
      .source_of = SourceMaker<LibSvmSource>(rule),
      .encoder = FeatureEncoder(rule.labels),
      .skipped_entries = absl::StrCat("with an index of ", rule.features.value_or(0),
                                      " or more, which the model has no weights for"),
      .has_named_columns = false};
}

int64_t LowestIndexOf(const Rows& rows) {
  constexpr int64_t kRowsLookedAt = 1 << 17;
  std::optional<int32_t> lowest;
  // An odd stride cannot fall into step with rows that alternate.
  for (int64_t row = 0; row < rows.size(); row += (rows.size() / kRowsLookedAt) | 1) {
    const std::span<const int32_t> ids = rows[row].ids;
    if (!ids.empty()) lowest = std::min(lowest.value_or(ids.front()), ids.front());
  }
  return lowest.value_or(0);
}

bool HasLibSvmExtension(const std::filesystem::path& path) {
  const std::string extension = ExtensionOf(path);
  return extension == ".svm" || extension == ".libsvm" || extension == ".svmlight" ||
         HasLibFfmExtension(path);
}

bool HasLibFfmExtension(const std::filesystem::path& path) {
  const std::string extension = ExtensionOf(path);
  return extension == ".ffm" || extension == ".libffm";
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
  const std::string_view first = TakeWord(line);
  if (!ParsePlainNumber(BeforeColon(first)).has_value()) return false;
  const bool has_weight = absl::StrContains(first, ':');
  if (has_weight && !ParsePlainNumber(first.substr(first.find(':') + 1)).has_value()) return false;
  int64_t pairs = 0;
  for (std::string_view word = TakeWord(line); !word.empty(); word = TakeWord(line), ++pairs) {
    const std::string_view index = BeforeColon(word);
    if (index == word || (index != "qid" && !ParsePlainNumber(index).has_value())) return false;
    // A table's row may start with times of day, as in "9:30 10:15,a".
    if (has_weight && !ParsePlainNumber(word.substr(word.rfind(':') + 1)).has_value()) return false;
  }
  return pairs > 0;
}

bool IsLibFfm(LineReader& lines) {
  return libsvm::FindDialect(lines, {.weights = {.stated = false}}).has_fields;
}

std::string_view LibSvmLabelOf(std::string_view line) {
  line = WithoutComment(line);
  return BeforeColon(TakeWord(line));
}

}  // namespace lockstep
