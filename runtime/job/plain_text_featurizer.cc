#include "runtime/job/plain_text_featurizer.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "nlohmann/json.hpp"
#include "runtime/ingest/tabular/tabular_format.h"

namespace lockstep {
namespace {

constexpr int64_t kLongestWindow = 1 << 20;
constexpr std::string_view kTooShort = "a language model needs at least two tokens";

}  // namespace

PlainTextFeaturizer::PlainTextFeaturizer(Settings& settings, bool trained)
    : TextFeaturizer(settings, trained, /*reads_tabular=*/false),
      kind_(static_cast<TokenKind>(settings.Choice("model.tokens", {"char", "word"}).value_or(0))),
      window_(settings.Integer("model.window", 1, kLongestWindow).value_or(kDefaultWindow)),
      text_column_(settings.Word("data.text_column")) {
  data_.tables.is_parquet = settings.Choice("data.format", {"text", "parquet"}) == 1;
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
  counts_.assign(vocabulary().size(), 0);
  for (size_t i = 0; i < counts.size(); ++i)
    counts_[tokens.renumbered.empty() ? i : tokens.renumbered[i]] += counts[i];
  return {WindowDataset(rows, tokens, {0, kept}, window_),
          held_out > 0 ? WindowDataset(rows, tokens, {kept, all}, window_) : nullptr};
}

RowFormat PlainTextFeaturizer::Format(bool with_labels) const {
  return UnlabelledTextFormat(kind_, /*with_line_ends=*/with_labels, known_tokens(), data_.tables,
                              text_column_.value_or("text"));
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
  description.update({{"tokens", kind_ == TokenKind::kChar ? "char" : "word"},
                      {"window", window_},
                      {"labels", nlohmann::ordered_json::array()}});
  if (text_column_.has_value()) description["text_column"] = *text_column_;
  TextFeaturizer::Describe(description);
}

std::vector<int32_t> PlainTextFeaturizer::Encode(const std::string& text) const {
  RequireUtf8(text);
  std::vector<int32_t> ids;
  ForEachToken(kind_, text,
               [&](const std::string& token) { ids.push_back(vocabulary().Find(token)); });
  return ids;
}

std::string PlainTextFeaturizer::Continue(std::string text, const std::vector<int64_t>& ids) const {
  for (const int64_t id : ids) {
    if (kind_ == TokenKind::kWord && !text.empty() && text.back() != ' ') text += ' ';
    text += vocabulary().tokens()[id];
  }
  return text;
}

}  // namespace lockstep
