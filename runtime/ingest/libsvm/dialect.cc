#include "runtime/ingest/libsvm/dialect.h"

#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "runtime/ingest/libsvm/words.h"

namespace lockstep::libsvm {
namespace {

// Gives `visit` the first word and the rest of each row ahead.
void ForEachRowAhead(LineReader& lines,
                     absl::FunctionRef<void(std::string_view first, std::string_view rest)> visit) {
  constexpr int kRowsLookedAt = 4096;
  const LineReader::LookAhead ahead(lines);
  for (int rows = 0;
       rows < kRowsLookedAt && ahead.bytes() < LineReader::kLongestLine && !lines.AtEnd(); ++rows) {
    std::string_view rest = WithoutComment(lines.Next().value_or(""));
    if (const std::string_view first = TakeWord(rest); !first.empty()) visit(first, rest);
  }
}

// The two numbers of a word such as "3:0.5".
std::optional<std::pair<double, double>> ParsePair(std::string_view word) {
  const std::optional<double> first = TakePlainNumber(word);
  if (!first.has_value() || !absl::ConsumePrefix(&word, ":")) return std::nullopt;
  const std::optional<double> second = ParsePlainNumber(word);
  return second.has_value() ? std::optional(std::pair(*first, *second)) : std::nullopt;
}

// What a file's first rows show about the pairs that start them. XGBoost's "label:weight" looks
// just like the first "index:value" of a row that has no label.
struct LeadingPairs {
  LeadingPairs(LineReader& lines, const std::vector<std::string>& known_classes) {
    const std::set<std::string> classes(known_classes.begin(), known_classes.end());
    ForEachRowAhead(lines, [&](std::string_view word, std::string_view rest) {
      if (const std::optional<double> label = ParsePlainNumber(word)) {
        labels.insert(*label);
        has_plain_labels = true;
      }
      if (!absl::StrContains(word, ':')) return;
      const auto pair = ParsePair(word);
      may_be_labels = may_be_labels && pair.has_value() && pair->second >= 0 &&
                      (classes.empty() || classes.contains(NameOfNumber(pair->first)));
      if (!pair.has_value()) return;
      if (first_line == 0) {
        first_word = word;
        first_line = lines.line_number();
      }
      labels.insert(pair->first);
      values.insert(pair->second);
      may_be_features = may_be_features && StartsWithIndex(word);
      for (std::optional<double> before; !rest.empty();) {
        const std::string_view next = TakeWord(rest);
        precedes_query = precedes_query || next.starts_with("qid:");
        const auto entry = ParsePair(next);
        if (!entry.has_value()) continue;
        if (before.has_value()) rest_ascends = rest_ascends != false && *before < entry->first;
        breaks_order = breaks_order || (!before.has_value() && pair->first >= entry->first);
        rest_are_ones = rest_are_ones != false && entry->second == 1;
        before = entry->first;
      }
    });
  }

  bool are_not_all_ones() const { return values != std::set<double>{1}; }
  // Whether only the leading pairs keep the indices from ascending.
  bool alone_break_order() const { return breaks_order && rest_ascends != false; }
  // Whether only the leading pairs have values other than 1.
  bool alone_have_values() const { return are_not_all_ones() && rest_are_ones == true; }

  // The first such pair and its line, which is 0 if there is none.
  std::string first_word;
  int64_t first_line = 0;
  // The numbers that rows start with, alone or in a pair, and the second numbers of those pairs.
  std::set<double> labels;
  std::set<double> values;
  bool has_plain_labels = false;
  bool may_be_labels = true;
  bool may_be_features = true;
  bool precedes_query = false;
  // Whether some leading pair is not below the index that follows it.
  bool breaks_order = false;
  // These two describe the entries after the leading pairs, and are empty if there are too few.
  std::optional<bool> rest_ascends;
  std::optional<bool> rest_are_ones;
};

// Where every row needs a label, the leading pairs are labels unless the file seems to have none.
bool AreWeightsInLabelledFile(const LeadingPairs& pairs, const LibSvmRule& rule) {
  const bool has_classes = rule.labels.kind == LabelKind::kClass;
  if (rule.weights.were_trained_on && (has_classes || pairs.has_plain_labels)) return true;
  if (pairs.first_line == 0) return false;
  if (!pairs.may_be_features || pairs.precedes_query || pairs.alone_break_order() ||
      pairs.alone_have_values())
    return true;
  return pairs.are_not_all_ones() && pairs.labels.size() > 1 &&
         (has_classes || rule.weights.were_trained_on);
}

// For a model that was trained on weighted labels. The result is empty if the file may be either.
std::optional<bool> AreWeightsAgain(const LeadingPairs& pairs, bool has_classes,
                                    int64_t lowest_index) {
  if (pairs.has_plain_labels || !pairs.may_be_features || pairs.precedes_query ||
      pairs.alone_break_order())
    return true;
  if (pairs.first_line == 0 || !pairs.may_be_labels) return false;
  if (pairs.alone_have_values()) return true;
  // Any index could be a regression's target, so there one unseen index is too little to go by.
  const double telling = has_classes ? *pairs.labels.begin() : *pairs.labels.rbegin();
  if (telling < static_cast<double>(lowest_index)) return true;
  // Dense rows all start with the same index, and a regression's targets differ.
  if (!has_classes && pairs.labels.size() == 1 && pairs.values.size() > 1) return false;
  return std::nullopt;
}

// For a model that was trained without weights. The result is empty if the file may be either.
std::optional<bool> AreWeightsForFirstTime(const LeadingPairs& pairs, bool has_classes) {
  if (pairs.first_line == 0 || !pairs.may_be_labels) return false;
  if (!pairs.may_be_features) return true;
  if (!pairs.are_not_all_ones()) return false;
  if (has_classes && (pairs.alone_break_order() || pairs.precedes_query)) return true;
  const bool is_in_doubt = has_classes ? pairs.breaks_order || pairs.labels.size() > 1
                                       : pairs.breaks_order && pairs.rest_ascends == true;
  return is_in_doubt ? std::nullopt : std::optional(false);
}

bool AreWeights(LineReader& lines, const LibSvmRule& rule) {
  const LeadingPairs pairs(lines, rule.labels.known);
  if (rule.labels.kind != LabelKind::kIgnored) return AreWeightsInLabelledFile(pairs, rule);
  const bool has_classes = !rule.labels.known.empty();
  const std::optional<bool> verdict =
      rule.weights.were_trained_on ? AreWeightsAgain(pairs, has_classes, rule.weights.lowest_index)
                                   : AreWeightsForFirstTime(pairs, has_classes);
  if (verdict.has_value()) return *verdict;
  throw FileError(lines.Where(pairs.first_line), Quoted(pairs.first_word),
                  " may be label:weight, or the index:value of a row with no label. Set "
                  "data.weighted_labels to true or false, or start each row that has no label "
                  "with ?");
}

}  // namespace

Dialect FindDialect(LineReader& lines, const LibSvmRule& rule) {
  // To release 0.1.0 both were bad rows, which a run that it began may have skipped.
  if (lines.reader_version() < 2) return {};
  int64_t lead_of_fields = 0;
  ForEachRowAhead(lines, [&](std::string_view first, std::string_view rest) {
    std::string_view entry = HasField(first) ? first : TakeWord(rest);
    if (entry.starts_with("qid:")) entry = TakeWord(rest);
    if (!entry.empty()) lead_of_fields += HasField(entry) ? 1 : -1;
  });
  const bool has_fields =
      lead_of_fields > 0 || (lead_of_fields == 0 && HasLibFfmExtension(lines.path()));
  if (const std::optional<bool> stated = rule.weights.stated) return {has_fields, *stated};
  return {has_fields, has_fields || AreWeights(lines, rule)};
}

}  // namespace lockstep::libsvm
