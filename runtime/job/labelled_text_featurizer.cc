#include "runtime/job/labelled_text_featurizer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "nlohmann/json.hpp"
#include "runtime/ingest/tabular/tabular_format.h"

namespace lockstep {

LabelledTextFeaturizer::LabelledTextFeaturizer(Settings& settings, bool trained, TextLimits limits)
    : TextFeaturizer(settings, trained, /*reads_tabular=*/true, std::move(limits)),
      text_column_(settings.Word("data.text_column").value_or("text")),
      label_column_(settings.Word("data.label_column").value_or("label")) {
  std::optional<size_t> format = settings.Choice("data.format", {"csv", "tsv", "jsonl", "parquet"});
  data_.tables.is_parquet = format == 3;
  if (data_.tables.is_parquet) format.reset();
  data_.tables.overrides_extension = format.has_value();
  const size_t saved =
      trained ? settings.Choice("model.format", {"csv", "tsv", "jsonl"}).value_or(0) : 0;
  data_.tables.format = static_cast<TabularFormat>(format.value_or(saved));
  if (FoldCase(text_column_) == FoldCase(label_column_))
    throw settings.Problem("data.label_column", "and data.text_column name the same column");
  if (trained && labels_.size() < 2)
    throw settings.Problem("model.labels", "must list at least two labels");
}

RowFormat LabelledTextFeaturizer::TrainingFormat(const DataFiles& files) {
  data_.tables.format = data_.tables.OptionsFor(files.paths().front()).format;
  RowFormat format = FormatWith(RuleForLabels(LabelKind::kText, /*advises_init_skip=*/true));
  format.check = [&files](const RowSummary& summary) { RequireFewLabels(files, summary); };
  return format;
}

DataSplit LabelledTextFeaturizer::Fit(const DataFiles& files,
                                      const std::shared_ptr<const Rows>& rows,
                                      double valid_fraction, RandomKey key) {
  Numbering classes = FitLabels(files, rows->summary(), LabelKind::kText, labels_);
  if (const Names& order = limits().label_order;
      !classes.renumbered.empty() && std::ranges::is_permutation(order, labels_)) {
    for (int32_t& number : classes.renumbered)
      number = static_cast<int32_t>(std::ranges::find(order, labels_[number]) - order.begin());
    labels_ = order;
  }
  const RowLabels labels{DType::kInt32, classes};
  const auto split = [&](const Numbering& tokens) {
    return HoldOut(TokenDataset(rows, tokens, labels), valid_fraction, key);
  };
  const Numbering as_read = NumberingAsRead(*rows);
  return split(SettleVocabulary(*rows, CountTokens(*split(as_read).train, as_read)));
}

RowFormat LabelledTextFeaturizer::Format(bool with_labels) const {
  return FormatWith({with_labels ? LabelKind::kText : LabelKind::kIgnored, labels_});
}

RowFormat LabelledTextFeaturizer::FormatWith(const LabelRule& labels) const {
  TokenRule rule{.most_tokens = limits().most_tokens.value_or(INT64_MAX)};
  if (const std::optional<Tokenizer>& given = limits().tokenizer; given.has_value()) {
    rule.kept_at_end = std::ssize(given->suffix());
    rule.encode = [tokenizer = *given](std::string_view text) {
      std::vector<int32_t> ids = tokenizer.Encode(text);
      ids.insert(ids.begin(), tokenizer.prefix().begin(), tokenizer.prefix().end());
      ids.insert(ids.end(), tokenizer.suffix().begin(), tokenizer.suffix().end());
      return ids;
    };
  }
  return WithTokenRule(
      LabelledTextFormat({data_.tables, text_column_, label_column_, labels}, known_tokens()),
      rule);
}

std::shared_ptr<const Dataset> LabelledTextFeaturizer::Samples(
    const std::shared_ptr<const Rows>& rows, bool with_labels) const {
  const RowLabels labels{DType::kInt32, Numbering{std::ssize(labels_)}};
  return TokenDataset(rows, own_numbering(), with_labels ? std::optional(labels) : std::nullopt);
}

void LabelledTextFeaturizer::Describe(nlohmann::ordered_json& description) const {
  constexpr const char* kFormats[] = {"csv", "tsv", "jsonl"};
  description.update({{"format", kFormats[static_cast<int>(data_.tables.format)]},
                      {"text_column", text_column_},
                      {"label_column", label_column_},
                      {"labels", labels_}});
  TextFeaturizer::Describe(description);
}

}  // namespace lockstep
