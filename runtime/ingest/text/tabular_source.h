#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_SOURCE_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_SOURCE_H_

#include <cstdint>
#include <string>

#include "runtime/ingest/labels.h"
#include "runtime/ingest/row_format.h"
#include "runtime/ingest/text/tabular_files.h"
#include "runtime/ingest/tokens.h"

namespace lockstep {

// The layout of the file that a model was trained on. Other files are expected to be like it.
struct TrainingLayout {
  Names names;
  bool has_header = true;
  // The decimal mark for a file whose numbers show none.
  DecimalMark decimal = DecimalMark::kUnknown;
};

// The part of TabularRowFormat that reads CSV and TSV.
RowFormat TextTableFormat(const TabularFiles& files, const TrainingLayout& training);

struct LabelledText {
  TabularFiles files;
  std::string text_column;
  std::string label_column;
  LabelRule labels;
};

// The part of LabelledTextFormat that reads CSV, TSV and JSON Lines.
RowFormat LabelledLinesFormat(const LabelledText& texts, const Vocabulary* vocabulary);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_SOURCE_H_
