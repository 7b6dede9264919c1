#ifndef LOCKSTEP_RUNTIME_INGEST_SHARED_STREAM_H_
#define LOCKSTEP_RUNTIME_INGEST_SHARED_STREAM_H_

#include <cstdint>
#include <functional>

#include "comm/group/communicator.h"
#include "runtime/ingest/row_format.h"

namespace lockstep {

// StreamRows on all ranks, with the same chunks, summary and errors. If the ranks see the very same
// files, each parses only some pieces of about `piece_bytes`, and gets the rest from the others.
// The threads of a rank that is alone share the pieces likewise.
RowSummary StreamRowsTogether(Communicator& communicator, const DataFiles& files,
                              const RowFormat& format,
                              const std::function<void(const RowBuilder&)>& visit,
                              const ReadProgress& progress, int64_t piece_bytes = 2 << 20);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SHARED_STREAM_H_
