#ifndef LOCKSTEP_RUNTIME_INGEST_FORMATS_LABELS_H_
#define LOCKSTEP_RUNTIME_INGEST_FORMATS_LABELS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/ingest/rows/row_builder.h"
#include "runtime/ingest/rows/row_datasets.h"
#include "runtime/ingest/text/numbers.h"

namespace lockstep {

enum class LabelKind : uint8_t {
  kIgnored,
  // A number to predict.
  kValue,
  // A class, where those that are numbers compare as numbers.
  kClass,
  // A class that is compared as text.
  kText
};

struct LabelRule {
  LabelKind kind = LabelKind::kIgnored;
  // A model's classes, in its order. With none, classes are numbered as they come.
  std::vector<std::string> known;
  // Maps a value to the one stored.
  std::function<float(double)> encode;

  // For RowFormat::recipe.
  std::string Recipe() const;
};

// Gives the word that a row stores for its label.
class LabelReader {
 public:
  explicit LabelReader(LabelRule rule, DecimalMark mark = DecimalMark::kUnknown);

  LabelKind kind() const { return rule_.kind; }
  // `rows` is the same for every call.
  int32_t Read(std::string_view text, RowBuilder& rows);

 private:
  int32_t NumberOf(const std::string& name, RowBuilder& rows) const;

  LabelRule rule_;
  DecimalMark mark_;
  std::unordered_map<std::string, int32_t> by_spelling_;
};

// The name of the class that `text` spells, for LabelKind::kClass.
std::string NameOfClass(std::string_view text, DecimalMark mark);

// Whether each is a number as NameOfNumber writes it.
bool AreNumbers(const std::vector<std::string>& names);

// Whether classes strictly ascend: as numbers if all are, and else by their bytes.
bool AreInOrder(const std::vector<std::string>& names);

// Throws, with its place, for one such as "NA" among numbers.
void RequireNoMissingLabel(const Source& source, const RowSummary& summary);

// Throws, with its place, for a label past kMostLabels.
void RequireFewLabels(const Source& source, const RowSummary& summary);

// For training rows. If `names` is empty, it gets their labels in ascending order.
Numbering FitLabels(const Source& source, const RowSummary& summary, LabelKind kind,
                    std::vector<std::string>& names);

// For a message: a number as it is, and text in quotes.
std::string ShowLabel(const std::string& name);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_FORMATS_LABELS_H_
