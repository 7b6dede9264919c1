#ifndef LOCKSTEP_RUNTIME_INGEST_LABELS_H_
#define LOCKSTEP_RUNTIME_INGEST_LABELS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/ingest/cell.h"
#include "runtime/ingest/numbers.h"
#include "runtime/ingest/row_builder.h"
#include "runtime/ingest/row_datasets.h"

namespace lockstep {

enum class LabelKind : uint8_t {
  kIgnored,
  // A number to predict.
  kValue,
  // A class, where those that are numbers compare as numbers.
  kClass,
  // A class that is compared as text.
  kText,
  // The item of a pair. Any that is not among the known ones gets the number after theirs.
  kItem
};

struct LabelRule {
  LabelKind kind = LabelKind::kIgnored;
  // A model's classes, in its order. With none, classes are numbered as they come.
  std::vector<std::string> known;
  // If set, it maps a number to predict to the value that is stored.
  std::function<float(double)> encode;
  // Ends the error for a label that is not among `known`.
  std::string advice;
  // What is taken from a number to predict before it is rounded to float32.
  double offset = 0;

  // For kItem, it gives the name that a cell's text stands for.
  std::function<std::string(std::string_view)> name_of_item;

  // This rule's part of RowFormat::recipe.
  std::string Recipe() const;
};

// Turns the cell of a label into Row::label.
class LabelReader {
 public:
  explicit LabelReader(LabelRule rule);

  // `mark` is for numbers in text. It and `rows` must be the same in every call, because the
  // answers are cached. With `keeps_zeros`, a new class such as 007 is a code, and not a number.
  int32_t Read(const Cell& cell, DecimalMark mark, bool keeps_zeros, RowBuilder& rows);

 private:
  int32_t NumberOf(const std::string& name, RowBuilder& rows) const;

  LabelRule rule_;
  std::unordered_map<std::string, int32_t> by_spelling_;
  std::string buffer_;
};

// The name of the class that `text` spells, for LabelKind::kClass.
std::string NameOfClass(std::string_view text, DecimalMark mark);

// Whether each name is a number as NameOfNumber writes it.
bool AreNumbers(const std::vector<std::string>& names);

// Whether classes strictly ascend: as numbers if all are, and else by their bytes.
bool AreInOrder(const std::vector<std::string>& names);
void SortNames(std::vector<std::string>& names);

// Throws BadInput, naming its place, for a label such as "NA" among labels that are numbers.
void RequireNoMissingLabel(const DataFiles& files, const RowSummary& summary);

// Throws BadInput, naming the place, if there are more than kMostLabels different labels.
void RequireFewLabels(const DataFiles& files, const RowSummary& summary);

// Maps the classes of training rows to a model's, which are `names`. If `names` is empty, it is
// first filled with the rows' labels in ascending order.
Numbering FitLabels(const DataFiles& files, const RowSummary& summary, LabelKind kind,
                    std::vector<std::string>& names);

// For a message: a number as it is, and text in quotes.
std::string ShowLabel(const std::string& name);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_LABELS_H_
