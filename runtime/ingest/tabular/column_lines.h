#ifndef LOCKSTEP_RUNTIME_INGEST_TABULAR_COLUMN_LINES_H_
#define LOCKSTEP_RUNTIME_INGEST_TABULAR_COLUMN_LINES_H_

#include <memory>

#include "runtime/ingest/row_source.h"

namespace lockstep {

// Gives one column of a table as the source of plain text gives lines: a row is the cell's text and
// a missing label. The text ends in an LF if `with_line_ends`, and a cell's own last LF is dropped.
std::unique_ptr<RowSource> LinesOfColumn(std::unique_ptr<RowSource> table, Column column,
                                         bool with_line_ends);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TABULAR_COLUMN_LINES_H_
