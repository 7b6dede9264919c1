#ifndef LOCKSTEP_RUNTIME_INGEST_ARROW_MEMORY_TABLE_H_
#define LOCKSTEP_RUNTIME_INGEST_ARROW_MEMORY_TABLE_H_

#include <memory>
#include <string>

#include "arrow/c/abi.h"
#include "runtime/ingest/arrow/arrow_table.h"

namespace lockstep {

// Takes all batches from a stream of records, and copies none. The stream stays the caller's.
// Messages call the table `name`. Dictionaries and view layouts count as unsupported columns.
std::shared_ptr<const ArrowTable> TableOfStream(const std::string& name, ArrowArrayStream& stream);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ARROW_MEMORY_TABLE_H_
