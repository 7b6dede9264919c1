#ifndef LOCKSTEP_LAUNCHER_INSPECT_LABEL_GUESS_H_
#define LOCKSTEP_LAUNCHER_INSPECT_LABEL_GUESS_H_

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>

#include "runtime/ingest/schema/summarize.h"

namespace lockstep {

// Whether one of `words` is a word of a name such as "is_fraud", "SalePrice" or "rating:float".
bool HasWord(std::string_view name, std::initializer_list<std::string_view> words);

struct LabelGuess {
  size_t position = 0;
  // The other columns that could be a label, the likeliest first.
  Names others;
};

// Guesses which column of a table is the label, other than `text`. Throws BadInput, which lists the
// candidates, if none stands out.
LabelGuess GuessLabel(const TabularSample& sample, const TableSummary& summary,
                      std::optional<size_t> text);

// How many classes a label with this name and these cells has, or 0 if it is a number to predict.
int64_t GuessClasses(const std::string& name, const ColumnSummary& labels);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_INSPECT_LABEL_GUESS_H_
