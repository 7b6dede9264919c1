#ifndef LOCKSTEP_RUNTIME_INGEST_TABULAR_RECIPE_H_
#define LOCKSTEP_RUNTIME_INGEST_TABULAR_RECIPE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ingest/tabular_sample.h"

namespace lockstep {

enum class ColumnKind : uint8_t { kCategorical, kBucketed, kScaled, kLabel, kIgnored };

std::string_view NameOf(ColumnKind kind);

struct Extremes {
  double least;
  double most;
};

struct ColumnRecipe {
  std::string name;
  ColumnKind kind = ColumnKind::kIgnored;
  // The ascending edges of a bucketed column's buckets.
  std::vector<double> edges;
  // A scaled column's mean and deviation, which are measured once all rows are read.
  double mean = 0;
  double deviation = 1;
  // The column's least and greatest finite numbers, which stand in for the infinities.
  std::optional<Extremes> extremes;

  // Reader version 1 stored no extremes, so they are estimated from the edges or the deviation.
  Extremes ExtremesOrEstimate() const;
};

// How a tabular file's columns become features. It is saved with the model.
struct TabularRecipe {
  bool has_header = true;
  // The training file's decimal mark, used for a file whose numbers show none.
  DecimalMark decimal = DecimalMark::kUnknown;
  // Every column, in the order of the training file.
  std::vector<ColumnRecipe> columns;

  int64_t CountOf(ColumnKind kind) const;
  int64_t CountOfHashed() const {
    return CountOf(ColumnKind::kCategorical) + CountOf(ColumnKind::kBucketed);
  }
  // The recipe in words for the log: `13 bucketed and 26 categorical columns, and the label
  // "click"`.
  std::string Summary() const;
  // This recipe's part of RowFormat::recipe, the cache's key. Scaling is left out, since it is
  // applied as batches are taken.
  std::string CacheKey() const;
};

// What a job has said of its columns. A list has names, positions from 1, globs and ranges "a..b".
struct ColumnChoices {
  std::optional<std::string> label;
  Names categorical;
  Names numeric;
  Names ignored;
  ColumnKind numbers = ColumnKind::kBucketed;
  // How many labels the model tells apart, or 0 if it predicts a number.
  int64_t most_classes = 2;
};

// The position of the label's column. Throws BadInput if the choices and the sample leave it open.
size_t FindLabel(const TabularSample& sample, const ColumnChoices& choices);

// Gives each column the kind that was chosen for it, or else the one that the sample suggests.
TabularRecipe MakeRecipe(const TabularSample& sample, const ColumnChoices& choices);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TABULAR_RECIPE_H_
