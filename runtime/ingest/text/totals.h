// A spreadsheet's export often ends in a row of totals, which is no sample.

#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_TOTALS_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_TOTALS_H_

#include <cstdint>
#include <optional>

#include "runtime/ingest/remark.h"
#include "runtime/ingest/text/csv_reader.h"
#include "runtime/ingest/text/tabular_layout.h"

namespace lockstep {

// Whether one cell is a word such as "Total", and another a number.
bool IsNamedLikeTotals(const TextCells& row);

// Checks a last row that IsNamedLikeTotals and starts at `offset`. It reads the file again to add
// up the rows above, so for a pipe the word alone decides. Gives kTotals, kNamedLikeTotals, or
// nothing where the word is one of the table's categories. Subtotals above the row throw FileError.
std::optional<Remark> CheckTotals(const LineReader& lines, const TabularLayout& layout,
                                  int64_t offset);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_TOTALS_H_
