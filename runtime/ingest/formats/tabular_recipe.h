#ifndef LOCKSTEP_RUNTIME_INGEST_FORMATS_TABULAR_RECIPE_H_
#define LOCKSTEP_RUNTIME_INGEST_FORMATS_TABULAR_RECIPE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ingest/formats/tabular_sample.h"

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
  // If bucketed. They ascend.
  std::vector<double> edges;
  // If scaled. They are measured once all rows are read.
  double mean = 0;
  double deviation = 1;
  // Of its finite numbers. An infinity reads as one of them.
  std::optional<Extremes> extremes;

  // A recipe of reader version 1 has none, and its edges or its deviation stand in.
  Extremes ExtremesOrEstimate() const;
};

// How a table's columns become features. It is saved with the model.
struct TabularRecipe {
  bool has_header = true;
  // That of the training file, for a file that shows none.
  DecimalMark decimal = DecimalMark::kUnknown;
  // All of them, in the order of the training file.
  std::vector<ColumnRecipe> columns;

  int64_t CountOf(ColumnKind kind) const;
  int64_t CountOfHashed() const {
    return CountOf(ColumnKind::kCategorical) + CountOf(ColumnKind::kBucketed);
  }
  // Such as `13 bucketed and 26 categorical columns, and the label "click"`.
  std::string Summary() const;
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

// Throws BadInput if the choices and the sample leave it open.
size_t FindLabel(const TabularSample& sample, const ColumnChoices& choices);

// Settles from the sample what the choices leave open.
TabularRecipe MakeRecipe(const TabularSample& sample, const ColumnChoices& choices);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_FORMATS_TABULAR_RECIPE_H_
