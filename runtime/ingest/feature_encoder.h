#ifndef LOCKSTEP_RUNTIME_INGEST_FEATURE_ENCODER_H_
#define LOCKSTEP_RUNTIME_INGEST_FEATURE_ENCODER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ingest/cell.h"
#include "runtime/ingest/columns.h"
#include "runtime/ingest/labels.h"
#include "runtime/ingest/row_builder.h"
#include "runtime/ingest/tabular_recipe.h"
#include "runtime/ingest/tokens.h"

namespace lockstep {

// Turns rows of cells, from any RowSource, into the ids, values and label that a model trains on.
// It keeps state while it encodes, so each reader works with a copy of its own.
class FeatureEncoder {
 public:
  // Encodes only the label, for a source that adds the feature ids itself.
  explicit FeatureEncoder(const LabelRule& labels);
  FeatureEncoder() : FeatureEncoder(LabelRule()) {}

  // A row's ids are one for each scaled column, in the recipe's order, and above those a hash for
  // each categorical or bucketed one. `features` exceeds the number of scaled columns if any column
  // is hashed. Models store weights by these ids, so the hashes of docs/tables.md can never change.
  static FeatureEncoder ForColumns(const TabularRecipe& recipe, int64_t features,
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

  // Says how numbers are read from cells of text. Call it before the first row.
  void SetNumberStyle(DecimalMark mark, int reader_version);

  // Ends the row that `rows` has begun, given a cell for each of columns(). Throws BadInput for a
  // bad row. `rows` must be the same in every call.
  void Encode(const Cells& cells, RowBuilder& rows);

 private:
  enum class Input : uint8_t { kLabelOnly, kColumns, kText, kImage };

  struct Feature {
    ColumnRecipe column;
    // The hash of the column's name, from which the hashes of its values go on.
    uint64_t seed;
  };

  FeatureEncoder(Input input, std::vector<Column> inputs, Column label, const LabelRule& labels);

  void AddColumns(const Cells& cells, RowBuilder& rows);
  void AddTokens(std::string_view text, RowBuilder& rows) const;
  // The number in a cell, or nullopt if the cell is missing.
  std::optional<double> NumberIn(const Cell& cell, const ColumnRecipe& column);

  Input input_;
  std::vector<Column> columns_;
  LabelReader labels_;
  DecimalMark mark_ = DecimalMark::kUnknown;
  int reader_version_ = kReaderVersion;
  std::string buffer_;

  // The members that only Input::kColumns uses.
  std::vector<Feature> features_;
  int64_t first_hashed_ = 0;
  uint64_t hashed_ids_ = 0;

  // The members that only Input::kText uses.
  TokenKind token_kind_ = TokenKind::kWord;
  const Vocabulary* vocabulary_ = nullptr;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_FEATURE_ENCODER_H_
