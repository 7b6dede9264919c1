#include "runtime/ingest/feature_encoder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "runtime/data/sampling.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

constexpr uint64_t kFnvStart = 0xCBF29CE484222325;

uint64_t Fnv1a(uint64_t hash, std::string_view bytes) {
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001B3;
  return hash;
}

// pandas writes a column of whole numbers as "7.0" if any of its cells is empty.
std::string_view WithoutZeroFraction(std::string_view cell) {
  if (!cell.ends_with(".0") && !cell.ends_with(",0")) return cell;
  const std::string_view whole = cell.substr(0, cell.size() - 2);
  return std::ranges::all_of(absl::StripPrefix(whole, "-"), absl::ascii_isdigit) ? whole : cell;
}

uint64_t HashOfCategory(uint64_t seed, std::string_view text) {
  // Spreadsheets, Python and JSON each spell booleans their own way.
  if (text == "TRUE" || text == "True") text = "true";
  if (text == "FALSE" || text == "False") text = "false";
  return IsAscii(text) ? Fnv1a(seed, WithoutZeroFraction(text)) : Fnv1a(seed, ComposeAccents(text));
}

uint64_t HashOfBucket(uint64_t seed, const ColumnRecipe& column, std::optional<double> number) {
  if (!number.has_value()) return seed;
  if (std::isinf(*number)) {
    const Extremes extremes = column.ExtremesOrEstimate();
    number = *number > 0 ? extremes.most : extremes.least;
  }
  int place = 0;
  for (const double edge : column.edges) place += (edge < *number) + (edge <= *number);
  // The sign and the exponent tell apart values that lie beyond the outer edges.
  const uint32_t octave = std::bit_cast<uint32_t>(static_cast<float>(*number) + 0.0F) >> 23;
  const std::array bytes = {static_cast<char>(place), static_cast<char>(octave),
                            static_cast<char>(octave >> 8)};
  return Fnv1a(seed, {bytes.data(), bytes.size()});
}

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

FeatureEncoder FeatureEncoder::ForColumns(const TabularRecipe& recipe, int64_t features,
                                          const LabelRule& labels) {
  std::vector<Column> inputs;
  std::vector<Feature> encoded;
  for (const auto kind : {ColumnKind::kScaled, ColumnKind::kBucketed, ColumnKind::kCategorical}) {
    for (const ColumnRecipe& column : recipe.columns) {
      if (column.kind != kind) continue;
      inputs.push_back({.name = column.name,
                        .asked_by = "the model",
                        .is_numeric = kind != ColumnKind::kCategorical});
      encoded.push_back({column, Fnv1a(kFnvStart, FoldCase(column.name) + '\0')});
    }
  }
  const auto label = std::ranges::find(recipe.columns, ColumnKind::kLabel, &ColumnRecipe::kind);
  if (label == recipe.columns.end()) throw BadInput("FeatureEncoder: the recipe has no label");
  FeatureEncoder encoder(Input::kColumns, std::move(inputs), {label->name, "the model"}, labels);
  encoder.features_ = std::move(encoded);
  encoder.first_hashed_ = recipe.CountOf(ColumnKind::kScaled);
  encoder.hashed_ids_ = features - encoder.first_hashed_;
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

void FeatureEncoder::SetNumberStyle(DecimalMark mark, int reader_version) {
  mark_ = mark;
  reader_version_ = reader_version;
}

void FeatureEncoder::Encode(const Cells& cells, RowBuilder& rows) {
  // A bad feature is reported before a bad label, but a bad label must add no token to the summary.
  if (input_ == Input::kColumns) AddColumns(cells, rows);
  const int32_t label = labels_.Read(cells.back(), mark_, rows);
  if (input_ == Input::kText) AddTokens(TextOf(cells[0], buffer_), rows);
  if (input_ == Input::kImage) AddBytes(TextOf(cells[0], buffer_), rows);
  rows.EndRow(label);
}

void FeatureEncoder::AddColumns(const Cells& cells, RowBuilder& rows) {
  for (size_t i = 0; i < features_.size(); ++i) {
    const auto& [column, seed] = features_[i];
    if (column.kind != ColumnKind::kScaled) {
      const uint64_t hash = column.kind == ColumnKind::kBucketed
                                ? HashOfBucket(seed, column, NumberIn(cells[i], column))
                                : HashOfCategory(seed, Trimmed(TextOf(cells[i], buffer_)));
      rows.Add(static_cast<int32_t>(first_hashed_ + (Scramble(hash, 32) * hashed_ids_ >> 32)));
    } else if (const std::optional<double> number = NumberIn(cells[i], column)) {
      rows.Add(static_cast<int32_t>(i), static_cast<float>(*number));
    }
  }
  rows.Merge();
}

void FeatureEncoder::AddTokens(std::string_view text, RowBuilder& rows) const {
  ForEachToken(token_kind_, text, [&](const std::string& token) {
    rows.Add(vocabulary_ != nullptr ? vocabulary_->Find(token) : rows.NumberOfToken(token));
  });
}

std::optional<double> FeatureEncoder::NumberIn(const Cell& cell, const ColumnRecipe& column) {
  if (const std::optional<double> value = FiniteValueOf(cell)) return value;
  // A typed NaN, infinity or huge number goes on as text, so that it is treated as in a CSV file.
  const std::string_view text = Trimmed(TextOf(cell, buffer_));
  if (text.empty()) return std::nullopt;
  const std::optional<double> number = ParseNumber(text, mark_);
  if (number.has_value() || IsMissing(text, reader_version_)) return number;
  if (const std::optional<double> infinity = ParseInfinity(text, reader_version_)) return infinity;
  throw BadInput(Quoted(text), " in column ", Quoted(column.name),
                 " is not a finite number; if the column holds categories, list it in "
                 "data.categorical");
}

}  // namespace lockstep
