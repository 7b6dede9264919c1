#include "runtime/ingest/feature_encoder.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace lockstep {
namespace {

void AddBytes(std::string_view bytes, RowBuilder& rows) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(int32_t)) {
    int32_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min(sizeof(word), bytes.size() - at));
    rows.Add(word);
  }
}

}  // namespace

FeatureEncoder::FeatureEncoder(Input input, std::vector<Column> inputs, Column label,
                               const LabelRule& labels)
    : input_(input), columns_(std::move(inputs)), labels_(labels) {
  label.required = labels.kind != LabelKind::kIgnored;
  label.is_numeric = labels.kind == LabelKind::kValue;
  columns_.push_back(std::move(label));
}

FeatureEncoder::FeatureEncoder(const LabelRule& labels)
    : FeatureEncoder(Input::kLabelOnly, {}, {"label"}, labels) {}

FeatureEncoder FeatureEncoder::ForColumns(std::shared_ptr<const ColumnEncoder> columns,
                                          const LabelRule& labels) {
  const std::vector<Column>& all = columns->columns();
  FeatureEncoder encoder(Input::kColumns, {all.begin(), all.end() - 1}, all.back(), labels);
  encoder.column_encoder_ = std::move(columns);
  return encoder;
}

FeatureEncoder FeatureEncoder::ForText(TokenKind kind, const Vocabulary* vocabulary,
                                       const LabelRule& labels, const std::string& text_column,
                                       const std::string& label_column) {
  FeatureEncoder encoder(Input::kText, {{text_column, "data.text_column"}},
                         {label_column, "data.label_column"}, labels);
  encoder.token_kind_ = kind;
  encoder.vocabulary_ = vocabulary;
  return encoder;
}

FeatureEncoder FeatureEncoder::ForImages(const LabelRule& labels) {
  return {Input::kImage, {Column{"image"}}, {"label"}, labels};
}

void FeatureEncoder::Encode(const Cells& cells, RowBuilder& rows) {
  // A bad feature is reported before a bad label, but a bad label must add no token to the summary.
  if (input_ == Input::kColumns) column_encoder_->AddFeatures(cells, style_, rows);
  const bool keeps_zeros = input_ == Input::kColumns && style_.reader_version >= 2;
  const int32_t label = labels_.Read(cells.back(), style_.mark, keeps_zeros, rows);
  if (input_ == Input::kText) AddTokens(TextOf(cells[0], buffer_), rows);
  if (input_ == Input::kImage) AddBytes(TextOf(cells[0], buffer_), rows);
  rows.EndRow(label);
}

void FeatureEncoder::AddTokens(std::string_view text, RowBuilder& rows) const {
  std::vector<int32_t> ids;
  if (token_rule_.encode) {
    ids = token_rule_.encode(text);
  } else {
    ForEachToken(token_kind_, text, [&](const std::string& token) {
      ids.push_back(vocabulary_ != nullptr ? vocabulary_->Find(token) : rows.NumberOfToken(token));
    });
  }
  if (const int64_t excess = std::ssize(ids) - token_rule_.most_tokens; excess > 0) {
    ids.erase(ids.end() - token_rule_.kept_at_end - excess, ids.end() - token_rule_.kept_at_end);
    rows.NoteOfThisRow(Remark::kCutText);
  }
  for (const int32_t id : ids) rows.Add(id);
}

}  // namespace lockstep
