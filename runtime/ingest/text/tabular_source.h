#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_SOURCE_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_SOURCE_H_

#include <cstdint>
#include <string>

#include "runtime/ingest/labels.h"
#include "runtime/ingest/row_format.h"
#include "runtime/ingest/tabular_recipe.h"
#include "runtime/ingest/text/tabular_files.h"
#include "runtime/ingest/tokens.h"

namespace lockstep {

// Rows of features from CSV or TSV. See FeatureEncoder::ForColumns.
RowFormat TabularFeatureFormat(const TabularFiles& files, const TabularRecipe& recipe,
                               int64_t features, const LabelRule& labels);

struct LabelledText {
  TabularFiles files;
  std::string text_column;
  std::string label_column;
  LabelRule labels;
};

// Rows of words from one column of CSV, TSV or JSON Lines. See FeatureEncoder::ForText.
RowFormat LabelledTextFormat(const LabelledText& texts, const Vocabulary* vocabulary);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_SOURCE_H_
