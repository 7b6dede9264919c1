// A row's ids are one for each scaled column, in the recipe's order, and above those a hash for
// each categorical or bucketed one. Models store weights by these ids, so the hashes can never
// change. docs/tables.md defines them.

#ifndef LOCKSTEP_RUNTIME_DATA_FORMATS_TABLE_FORMAT_H_
#define LOCKSTEP_RUNTIME_DATA_FORMATS_TABLE_FORMAT_H_

#include <cstdint>
#include <string_view>

#include "runtime/data/formats/labels.h"
#include "runtime/data/formats/table_recipe.h"
#include "runtime/data/rows/row_format.h"

namespace lockstep {

// `features` is above the number of scaled columns if any column is hashed.
RowFormat FeatureTableFormat(const TableFiles& files, const TableRecipe& recipe, int64_t features,
                             const LabelRule& labels);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_FORMATS_TABLE_FORMAT_H_
