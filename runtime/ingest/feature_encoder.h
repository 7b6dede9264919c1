#ifndef LOCKSTEP_RUNTIME_INGEST_FEATURE_ENCODER_H_
#define LOCKSTEP_RUNTIME_INGEST_FEATURE_ENCODER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/ingest/cell.h"
#include "runtime/ingest/columns.h"
#include "runtime/ingest/dates.h"
#include "runtime/ingest/labels.h"
#include "runtime/ingest/row_builder.h"
#include "runtime/ingest/tokens.h"

namespace lockstep {

// How a file writes the values in its cells of text.
struct CellStyle {
  DecimalMark mark = DecimalMark::kUnknown;
  int reader_version = kReaderVersion;
  // Finds the order of day and month that the files show. It may be slow, and may be null.
  std::function<DayOrder()> find_day_order;
};

// What a transformer needs of a text's tokens.
struct TokenRule {
  // If set, it gives a text's ids in place of the words or characters of a vocabulary.
  std::function<std::vector<int32_t>(std::string_view)> encode;
  // A text with more tokens is cut to this many, which are its last `kept_at_end` and its first.
  int64_t most_tokens = INT64_MAX;
  int64_t kept_at_end = 0;
};

// Turns the cells of a table's row into ids and values. It never changes, so threads share it.
class ColumnEncoder {
 public:
  virtual ~ColumnEncoder() = default;

  // What to ask a source for. The label is last.
  const std::vector<Column>& columns() const { return columns_; }
  // Adds the features of a cell for each of columns(), apart from the label, to the current row.
  virtual void AddFeatures(const Cells& cells, const CellStyle& style, RowBuilder& rows) const = 0;

 protected:
  std::vector<Column> columns_;
};

// Turns rows of cells, from any RowSource, into the ids, values and label that a model trains on.
// It keeps state while it encodes, so each reader works with a copy of its own.
class FeatureEncoder {
 public:
  // Encodes only the label, for a source that adds the feature ids itself.
  explicit FeatureEncoder(const LabelRule& labels);
  FeatureEncoder() : FeatureEncoder(LabelRule()) {}

  static FeatureEncoder ForColumns(std::shared_ptr<const ColumnEncoder> columns,
                                   const LabelRule& labels);
  // A row's ids are the tokens of one text: their rows in `vocabulary`, which must outlive the
  // encoder, or if that is null their numbers in order of first appearance.
  static FeatureEncoder ForText(TokenKind kind, const Vocabulary* vocabulary,
                                const LabelRule& labels = {}, const std::string& text_column = "",
                                const std::string& label_column = "");
  // A row's ids hold the bytes of one image, four to each.
  static FeatureEncoder ForImages(const LabelRule& labels);

  // What to ask a source for. The label is last.
  const std::vector<Column>& columns() const { return columns_; }

  // For an encoder of text.
  void SetTokenRule(TokenRule rule) { token_rule_ = std::move(rule); }
  // Call it before the first row.
  void SetCellStyle(CellStyle style) { style_ = std::move(style); }

  // Ends the row that `rows` has begun, given a cell for each of columns(). Throws BadInput for a
  // bad row. `rows` must be the same in every call.
  void Encode(const Cells& cells, RowBuilder& rows);

 private:
  enum class Input : uint8_t { kLabelOnly, kColumns, kText, kImage };

  FeatureEncoder(Input input, std::vector<Column> inputs, Column label, const LabelRule& labels);

  void AddTokens(std::string_view text, RowBuilder& rows) const;

  Input input_;
  std::vector<Column> columns_;
  LabelReader labels_;
  CellStyle style_;
  std::string buffer_;

  // Only Input::kColumns uses it.
  std::shared_ptr<const ColumnEncoder> column_encoder_;

  // The members that only Input::kText uses.
  TokenKind token_kind_ = TokenKind::kWord;
  const Vocabulary* vocabulary_ = nullptr;
  TokenRule token_rule_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_FEATURE_ENCODER_H_
