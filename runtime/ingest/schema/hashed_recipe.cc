#include "runtime/ingest/schema/hashed_recipe.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "runtime/ingest/schema/typed_cell.h"

namespace lockstep {
namespace {

using Kind = HashedRecipe::Kind;
using Entry = HashedRecipe::Entry;

uint64_t HashOfBucket(uint64_t seed, const Entry& column, std::optional<double> number) {
  if (!number.has_value()) return seed;
  if (std::isinf(*number) && !column.edges.empty())
    number = *number > 0 ? column.edges.back() : column.edges.front();
  int place = 0;
  for (const double edge : column.edges) place += (edge < *number) + (edge <= *number);
  // The sign and the exponent tell apart values that lie beyond the outer edges.
  const uint32_t octave = std::bit_cast<uint32_t>(static_cast<float>(*number) + 0.0F) >> 23;
  const std::array bytes = {static_cast<char>(place), static_cast<char>(octave),
                            static_cast<char>(octave >> 8)};
  return Fnv1a(seed, {bytes.data(), bytes.size()});
}

// The number in a cell, or nullopt if the cell is missing.
std::optional<double> NumberIn(const Cell& cell, const Entry& column, const CellStyle& style) {
  if (const std::optional<double> value = FiniteValueOf(cell)) return value;
  std::string buffer;
  const std::string_view text = Trimmed(TextOf(cell, buffer));
  if (text.empty()) return std::nullopt;
  const std::optional<double> number = ParseNumber(text, style.mark);
  if (number.has_value() || IsMissing(text, style.reader_version)) return number;
  if (const auto infinity = ParseInfinity(text, style.reader_version)) return infinity;
  throw BadInput(Quoted(text), " in column ", Quoted(column.name), " is not a finite number");
}

class HashingEncoder final : public ColumnEncoder {
 public:
  HashingEncoder(const HashedRecipe& recipe, int64_t features)
      : first_hashed_(recipe.CountOf(Kind::kScaled)), hashed_ids_(features - first_hashed_) {
    for (const Kind kind : {Kind::kScaled, Kind::kBucketed, Kind::kCategorical, Kind::kLabel}) {
      for (const Entry& column : recipe.columns) {
        if (column.kind != kind) continue;
        columns_.push_back({.name = column.name,
                            .asked_by = "the model",
                            .is_numeric = kind != Kind::kCategorical});
        if (kind != Kind::kLabel)
          features_.push_back({column, Fnv1a(kFnvStart, FoldCase(column.name) + '\0')});
      }
    }
  }

  void AddFeatures(const Cells& cells, const CellStyle& style, RowBuilder& rows) const override {
    std::string buffer;
    for (size_t i = 0; i < features_.size(); ++i) {
      const auto& [column, seed] = features_[i];
      if (column.kind != Kind::kScaled) {
        const uint64_t hash =
            column.kind == Kind::kBucketed
                ? HashOfBucket(seed, column, NumberIn(cells[i], column, style))
                : Fnv1a(seed, PlainSpelling(Trimmed(TextOf(cells[i], buffer)), buffer));
        rows.Add(static_cast<int32_t>(first_hashed_ + (Scramble(hash, 32) * hashed_ids_ >> 32)));
      } else if (const std::optional<double> number = NumberIn(cells[i], column, style)) {
        rows.Add(static_cast<int32_t>(i), static_cast<float>(*number));
      }
    }
    rows.Merge();
  }

 private:
  struct HashedColumn {
    Entry column;
    // The hash of the column's name, from which the hashes of its values go on.
    uint64_t seed;
  };

  std::vector<HashedColumn> features_;
  const int64_t first_hashed_;
  const uint64_t hashed_ids_;
};

}  // namespace

int64_t HashedRecipe::CountOf(Kind kind) const {
  return std::ranges::count(columns, kind, &Entry::kind);
}

int64_t HashedRecipe::FewestFeatures() const {
  return CountOf(Kind::kScaled) +
         std::min<int64_t>(CountOf(Kind::kCategorical) + CountOf(Kind::kBucketed), 1);
}

std::vector<Scaling> HashedRecipe::Scalings() const {
  std::vector<Scaling> scalings;
  for (const Entry& column : columns) {
    if (column.kind == Kind::kScaled) scalings.push_back({column.mean, 1 / column.deviation});
  }
  return scalings;
}

std::shared_ptr<const ColumnEncoder> HashedRecipe::Encoder(int64_t features) const {
  return std::make_shared<HashingEncoder>(*this, features);
}

}  // namespace lockstep
