#include "runtime/job/text_featurizer.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "nlohmann/json.hpp"
#include "runtime/job/model_store.h"

namespace lockstep {

TextFeaturizer::TextFeaturizer(Settings& settings, bool trained, bool reads_tabular,
                               TextLimits limits)
    : Featurizer(settings, reads_tabular),
      limits_(std::move(limits)),
      min_count_(settings.Integer("model.min_count", 1).value_or(1)),
      has_vocabulary_(limits_.tokenizer.has_value()) {
  std::optional<Settings> warm_start = trained ? std::nullopt : DescriptionOfWarmStart(settings);
  if (!trained && !warm_start.has_value()) return;
  Settings& saved = warm_start.has_value() ? *warm_start : settings;
  labels_ = saved.Texts("model.labels").value_or(labels_);
  if (has_vocabulary_) return;
  const std::vector<std::string> tokens =
      saved.Texts("model.vocabulary").value_or(std::vector<std::string>());
  SetVocabulary(Vocabulary(tokens));
  if (vocabulary_.tokens() != tokens)
    throw saved.Problem("model.vocabulary", "must list ", Vocabulary::kUnknown,
                        " and then each token once");
}

void TextFeaturizer::SetVocabulary(Vocabulary vocabulary) {
  vocabulary_ = std::move(vocabulary);
  has_vocabulary_ = true;
}

RowFormat TextFeaturizer::WithTokenRule(RowFormat format, const TokenRule& rule) const {
  absl::StrAppend(&format.recipe, "\n", limits_.tokenizer_key, " ", rule.most_tokens);
  format.encoder.SetTokenRule(rule);
  format.notes_on = [most = rule.most_tokens](const DataFiles& files, const RowSummary& summary) {
    const auto& [count, first] = summary.remarks[static_cast<size_t>(Remark::kCutText)];
    if (count == 0) return Names();
    return Names{absl::StrCat("note: cut ", count, count == 1 ? " text" : " texts",
                              " to the model's limit of ", most, " tokens, ",
                              count == 1 ? "at " : "the first at ", files.Where(first))};
  };
  return format;
}

Numbering TextFeaturizer::NumberingAsRead(const Rows& rows) const {
  return has_vocabulary_ ? own_numbering() : Numbering{std::ssize(rows.summary().tokens)};
}

std::vector<int64_t> TextFeaturizer::CountTokens(const Dataset& data, const Numbering& tokens) {
  constexpr int64_t kRowsAtOnce = 256;
  std::vector<int64_t> counts(tokens.count);
  for (int64_t row = 0; row < data.size(); row += kRowsAtOnce) {
    const Tensor ids = data.Take(NumbersIn({row, std::min(row + kRowsAtOnce, data.size())})).inputs;
    for (const int32_t id : std::span(ids.data<int32_t>(), ids.elements())) ++counts[id];
  }
  return counts;
}

Numbering TextFeaturizer::SettleVocabulary(const Rows& rows, const std::vector<int64_t>& counts) {
  Numbering numbering = NumberingAsRead(rows);
  if (std::exchange(has_vocabulary_, true)) return numbering;
  vocabulary_ = Vocabulary::OfCommonest(rows.summary().tokens, counts, min_count_);
  if (vocabulary_.size() == 1) {
    throw BadInput("the vocabulary is empty: no training token is as common as model.min_count, ",
                   min_count_);
  }
  for (const std::string& token : rows.summary().tokens)
    numbering.renumbered.push_back(vocabulary_.Find(token));
  return numbering;
}

void TextFeaturizer::Describe(nlohmann::ordered_json& description) const {
  if (limits_.tokenizer.has_value()) return;
  description.update({{"min_count", min_count_}, {"vocabulary", vocabulary_.tokens()}});
}

}  // namespace lockstep
