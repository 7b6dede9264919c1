#include "runtime/data/formats/table_format.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "runtime/data/sampling.h"
#include "runtime/data/text/tokens.h"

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

struct Feature {
  const ColumnRecipe* column;
  // Of the column's name.
  uint64_t hash;
};

class TableParser {
 public:
  TableParser(LineReader& lines, const TableOptions& options, const TableFiles& files,
              const TableRecipe& recipe, int64_t features, const LabelRule& labels)
      : first_hashed_(recipe.CountOf(ColumnKind::kScaled)),
        hashed_ids_(features - first_hashed_),
        reader_version_(lines.reader_version()),
        reader_(lines, options, Prepare(recipe, labels.kind)),
        mark_(FindDecimalMark(files, lines, reader_, numeric_places_, recipe.decimal)),
        labels_(labels, mark_) {}

  void Parse(RowBuilder& rows) {
    const Cells* cells =
        reader_.Read([&](Remark remark, int64_t line) { rows.Note(remark, line); });
    if (cells == nullptr) return;
    for (size_t i = 0; i < features_.size(); ++i) {
      const Feature& feature = features_[i];
      const std::string_view cell = Trimmed((*cells)[i]);
      if (feature.column->kind != ColumnKind::kScaled) {
        const uint64_t hash = feature.column->kind == ColumnKind::kBucketed
                                  ? HashOfBucket(feature, cell)
                                  : HashOfCategory(feature, cell);
        rows.Add(static_cast<int32_t>(first_hashed_ + (Scramble(hash, 32) * hashed_ids_ >> 32)));
      } else if (const std::optional<double> number = NumberIn(feature, cell)) {
        rows.Add(static_cast<int32_t>(i), static_cast<float>(*number));
      }
    }
    rows.Merge();
    rows.EndRow(labels_.Read(cells->back(), rows));
  }

 private:
  // The columns to read: the scaled ones, the hashed ones, and last the label.
  std::vector<Column> Prepare(const TableRecipe& recipe, LabelKind label_kind) {
    std::vector<Column> columns;
    for (const ColumnKind kind : {ColumnKind::kScaled, ColumnKind::kBucketed,
                                  ColumnKind::kCategorical, ColumnKind::kLabel}) {
      for (const ColumnRecipe& column : recipe.columns) {
        if (column.kind != kind) continue;
        const bool is_label = kind == ColumnKind::kLabel;
        if (is_label ? label_kind == LabelKind::kValue : kind != ColumnKind::kCategorical)
          numeric_places_.push_back(columns.size());
        columns.push_back(
            {column.name, "the model", !is_label || label_kind != LabelKind::kIgnored});
        if (!is_label)
          features_.push_back({&column, Fnv1a(kFnvStart, FoldCase(column.name) + '\0')});
      }
    }
    return columns;
  }

  static uint64_t HashOfCategory(const Feature& feature, std::string_view cell) {
    // Spreadsheets, Python and JSON each spell these their own way.
    if (cell == "TRUE" || cell == "True") cell = "true";
    if (cell == "FALSE" || cell == "False") cell = "false";
    return IsAscii(cell) ? Fnv1a(feature.hash, WithoutZeroFraction(cell))
                         : Fnv1a(feature.hash, ComposeAccents(cell));
  }

  uint64_t HashOfBucket(const Feature& feature, std::string_view cell) const {
    std::optional<double> number = NumberIn(feature, cell);
    if (!number.has_value()) return feature.hash;
    if (std::isinf(*number)) {
      const Extremes extremes = feature.column->ExtremesOrEstimate();
      number = *number > 0 ? extremes.most : extremes.least;
    }
    int place = 0;
    for (const double edge : feature.column->edges) place += (edge < *number) + (edge <= *number);
    // The sign and the exponent tell apart values that lie beyond the sample's.
    const uint32_t octave = std::bit_cast<uint32_t>(static_cast<float>(*number) + 0.0F) >> 23;
    const std::array bytes = {static_cast<char>(place), static_cast<char>(octave),
                              static_cast<char>(octave >> 8)};
    return Fnv1a(feature.hash, {bytes.data(), bytes.size()});
  }

  // Empty if it is missing.
  std::optional<double> NumberIn(const Feature& feature, std::string_view cell) const {
    if (cell.empty()) return std::nullopt;
    const std::optional<double> number = ParseNumber(cell, mark_);
    if (number.has_value() || IsMissing(cell, reader_version_)) return number;
    if (const std::optional<double> infinity = ParseInfinity(cell, reader_version_))
      return infinity;
    throw BadInput(Quoted(cell), " in column ", Quoted(feature.column->name),
                   " is not a finite number; if the column holds categories, list it in "
                   "data.categorical");
  }

  const int64_t first_hashed_;
  const uint64_t hashed_ids_;
  const int reader_version_;
  std::vector<Feature> features_;
  std::vector<size_t> numeric_places_;
  TableReader reader_;
  const DecimalMark mark_;
  LabelReader labels_;
};

// Scaling is applied as batches are taken, and so is left out.
std::string RecipeOf(const TableRecipe& recipe) {
  std::string text =
      absl::StrCat(recipe.has_header ? "header" : "", static_cast<int>(recipe.decimal));
  for (const ColumnRecipe& column : recipe.columns) {
    absl::StrAppend(&text, "\n", absl::CEscape(column.name), "\n", NameOf(column.kind));
    for (const double edge : column.edges) absl::StrAppendFormat(&text, " %a", edge);
    const std::optional<Extremes>& extremes = column.extremes;
    if (column.kind == ColumnKind::kBucketed && extremes.has_value())
      absl::StrAppendFormat(&text, " from %a to %a", extremes->least, extremes->most);
  }
  return text;
}

}  // namespace

RowFormat FeatureTableFormat(const TableFiles& files, const TableRecipe& recipe, int64_t features,
                             const LabelRule& labels) {
  const auto shared = std::make_shared<const TableRecipe>(recipe);
  const auto open = [files, shared, features, labels](LineReader& lines, size_t file) -> RowParser {
    Names names;
    for (const ColumnRecipe& column : shared->columns) names.push_back(column.name);
    TableOptions options = OptionsLikeFirst(files, lines, file, shared->has_header, names);
    options.keeps_empty_rows = labels.kind == LabelKind::kIgnored;
    const auto parser =
        std::make_shared<TableParser>(lines, options, files, *shared, features, labels);
    return [parser, shared](RowBuilder& rows) { parser->Parse(rows); };
  };
  return {.recipe = absl::StrCat("table ", features, files.Recipe(), RecipeOf(recipe), "\n",
                                 labels.Recipe()),
          .open = open};
}

}  // namespace lockstep
