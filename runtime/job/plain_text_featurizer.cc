#include "runtime/job/plain_text_featurizer.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "nlohmann/json.hpp"
#include "runtime/data/synthetic_tokens.h"
#include "runtime/ingest/tabular/tabular_format.h"

namespace lockstep {
namespace {

constexpr int64_t kLongestWindow = 1 << 20;
constexpr std::string_view kTooShort = "a language model needs at least two tokens";

}  // namespace

PlainTextFeaturizer::PlainTextFeaturizer(Settings& settings, bool trained, TextLimits limits)
    : TextFeaturizer(settings, trained, /*reads_tabular=*/false, std::move(limits)),
      kind_(static_cast<TokenKind>(settings.Choice("model.tokens", {"char", "word"}).value_or(0))),
      window_(ReadWindow(settings, this->limits().most_tokens)),
      text_column_(settings.Word("data.text_column")) {
  const std::optional<size_t> format =
      settings.Choice("data.format", {"text", "parquet", "synthetic"});
  data_.tables.is_parquet = format == 1;
  if (format == 2 && !trained) UseSyntheticData(settings);
  if (const std::optional<Tokenizer>& tokenizer = this->limits().tokenizer; tokenizer.has_value()) {
    for (int64_t id = 0; id < token_count(); ++id) subwords_.push_back(tokenizer->Decode({id}));
  }
}

int64_t PlainTextFeaturizer::ReadWindow(Settings& settings, std::optional<int64_t> positions) {
  const int64_t most = positions.value_or(kLongestWindow);
  const int64_t window =
      settings.Integer("model.window", 1, kLongestWindow).value_or(std::min(kDefaultWindow, most));
  if (window > most)
    throw settings.Problem("model.window", "is ", window, ", and the model has ", most,
                           " positions");
  return window;
}

void PlainTextFeaturizer::UseSyntheticData(Settings& settings) {
  if (known_tokens() == nullptr) {
    Names numbers(settings.Integer("data.vocabulary", 2, 1 << 22).value_or(8192) - 1);
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = absl::StrCat(i + 1);
    SetVocabulary(Vocabulary(numbers));
    kind_ = TokenKind::kWord;
  }
  counts_.assign(token_count(), 0);
  synthetic_data_ =
      SyntheticTokens(settings.Integer("data.samples", 1, int64_t{1} << 32).value_or(1 << 14),
                      window_, token_count());
}

RowFormat PlainTextFeaturizer::TrainingFormat(const DataFiles& /*files*/) {
  return Format(/*with_labels=*/true);
}

DataSplit PlainTextFeaturizer::Fit(const DataFiles& files, const std::shared_ptr<const Rows>& rows,
                                   double valid_fraction, RandomKey /*key*/) {
  const int64_t all = rows->IdsBefore(rows->size());
  if (all < 2) throw BadInput(files.Names(), ": ", kTooShort);
  const int64_t held_out = std::llround(valid_fraction * static_cast<double>(all));
  const int64_t kept = all - held_out;
  if (valid_fraction > 0 && std::min(kept, held_out) < 2) {
    throw BadInput(files.Names(), ": a valid_fraction of ", valid_fraction,
                   " leaves fewer than two of the ", all, " tokens for ",
                   kept < 2 ? "training" : "validation");
  }
  const Numbering as_read = NumberingAsRead(*rows);
  std::vector<int64_t> counts =
      CountTokens(*WindowDataset(rows, as_read, {0, kept}, window_), as_read);
  // The last token is only ever a label, so it has not been counted among the inputs.
  ++counts[static_cast<size_t>(
      WindowDataset(rows, as_read, {kept - 2, kept}, 1)->Take(NumbersIn({0, 1})).labels.item())];
  const Numbering tokens = SettleVocabulary(*rows, counts);
  counts_.assign(token_count(), 0);
  for (size_t i = 0; i < counts.size(); ++i)
    counts_[tokens.renumbered.empty() ? i : tokens.renumbered[i]] += counts[i];
  return {WindowDataset(rows, tokens, {0, kept}, window_),
          held_out > 0 ? WindowDataset(rows, tokens, {kept, all}, window_) : nullptr};
}

RowFormat PlainTextFeaturizer::Format(bool with_labels) const {
  TokenRule rule;
  if (const std::optional<Tokenizer>& given = limits().tokenizer; given.has_value())
    rule.encode = [tokenizer = *given](std::string_view text) { return tokenizer.Encode(text); };
  // A line's next token follows from its end.
  if (!with_labels) rule.most_tokens = rule.kept_at_end = limits().most_tokens.value_or(INT64_MAX);
  const RowEnds ends = !with_labels  ? RowEnds::kBeforeLineEnd
                       : rule.encode ? RowEnds::kAfterWord
                                     : RowEnds::kAfterLineEnd;
  return WithTokenRule(UnlabelledTextFormat(kind_, ends, known_tokens(), data_.tables,
                                            text_column_.value_or("text")),
                       rule);
}

std::shared_ptr<const Dataset> PlainTextFeaturizer::Samples(const std::shared_ptr<const Rows>& rows,
                                                            bool with_labels) const {
  if (!with_labels) return TokenDataset(rows, own_numbering(), std::nullopt);
  const int64_t all = rows->IdsBefore(rows->size());
  if (all < 2) throw BadInput(kTooShort, " to be evaluated");
  return WindowDataset(rows, own_numbering(), {0, all}, window_);
}

// Windows run across chunks, so the tokens after a chunk's last whole window wait for the next
// chunk.
Parts<Dataset> PlainTextFeaturizer::LabelledSamples(
    const Parts<std::shared_ptr<const Rows>>& chunks) const {
  return [this, chunks](const auto& visit) {
    std::vector<int32_t> waiting;
    bool has_visited = false;
    const auto visit_first = [&](int64_t count) {
      RowBuilder text;
      for (const int32_t id : std::span(waiting).first(count)) text.Add(id);
      text.EndRow(/*label=*/0);
      visit(*Samples(std::make_shared<Rows>(text.chunk(/*with_checksum=*/true)),
                     /*with_labels=*/true));
      waiting.erase(waiting.begin(), waiting.begin() + count - 1);
      has_visited = true;
    };
    chunks([&](const std::shared_ptr<const Rows>& rows) {
      for (int64_t i = 0; i < rows->size(); ++i)
        std::ranges::copy((*rows)[i].ids, std::back_inserter(waiting));
      if (std::ssize(waiting) > window_)
        visit_first((std::ssize(waiting) - 1) / window_ * window_ + 1);
    });
    if (waiting.size() > 1 || !has_visited) visit_first(std::ssize(waiting));
  };
}

void PlainTextFeaturizer::Describe(nlohmann::ordered_json& description) const {
  if (subwords_.empty()) description["tokens"] = kind_ == TokenKind::kChar ? "char" : "word";
  description.update({{"window", window_}, {"labels", nlohmann::ordered_json::array()}});
  if (text_column_.has_value()) description["text_column"] = *text_column_;
  TextFeaturizer::Describe(description);
}

std::vector<int32_t> PlainTextFeaturizer::Encode(const std::string& text) const {
  RequireUtf8(text);
  if (const std::optional<Tokenizer>& tokenizer = limits().tokenizer; tokenizer.has_value())
    return tokenizer->Encode(text);
  std::vector<int32_t> ids;
  ForEachToken(kind_, text,
               [&](const std::string& token) { ids.push_back(vocabulary().Find(token)); });
  return ids;
}

std::string PlainTextFeaturizer::Continue(std::string text, const std::vector<int64_t>& ids) const {
  if (const std::optional<Tokenizer>& tokenizer = limits().tokenizer; tokenizer.has_value())
    return text + tokenizer->Decode(ids);
  for (const int64_t id : ids) {
    if (kind_ == TokenKind::kWord && !text.empty() && text.back() != ' ') text += ' ';
    text += vocabulary().tokens()[id];
  }
  return text;
}

}  // namespace lockstep
