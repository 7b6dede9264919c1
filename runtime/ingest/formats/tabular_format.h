// A row's ids are one for each scaled column, in the recipe's order, and above those a hash for
// each categorical or bucketed one. Models store weights by these ids, so the hashes can never
// change. docs/tables.md defines them.

#ifndef LOCKSTEP_RUNTIME_INGEST_FORMATS_TABULAR_FORMAT_H_
#define LOCKSTEP_RUNTIME_INGEST_FORMATS_TABULAR_FORMAT_H_

#include <cstdint>
#include <string_view>

#include "runtime/ingest/formats/labels.h"
#include "runtime/ingest/formats/tabular_recipe.h"
#include "runtime/ingest/rows/row_format.h"

namespace lockstep {

// `features` is above the number of scaled columns if any column is hashed.
RowFormat TabularFeatureFormat(const TabularFiles& files, const TabularRecipe& recipe,
                               int64_t features, const LabelRule& labels);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_FORMATS_TABULAR_FORMAT_H_
