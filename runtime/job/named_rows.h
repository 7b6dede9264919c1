#ifndef LOCKSTEP_RUNTIME_JOB_NAMED_ROWS_H_
#define LOCKSTEP_RUNTIME_JOB_NAMED_ROWS_H_

#include <functional>
#include <span>

#include "runtime/ingest/row_format.h"
#include "runtime/job/trained_model.h"

namespace lockstep {

// Encodes rows in memory as StreamRows would a file with those cells, and gives `visit` the same
// chunks. Throws BadInput for a row that lacks a column, even if the format skips bad rows.
void EncodeNamedRows(std::span<const NamedRow> named, const RowFormat& format,
                     const std::function<void(const RowBuilder&)>& visit);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_NAMED_ROWS_H_
