#ifndef LOCKSTEP_RUNTIME_JOB_SYNTHETIC_TABLE_H_
#define LOCKSTEP_RUNTIME_JOB_SYNTHETIC_TABLE_H_

#include <memory>

#include "runtime/data/dataset.h"
#include "runtime/ingest/schema/schema.h"
#include "runtime/job/settings.h"

namespace lockstep {

// The clicks of data.format = "synthetic", as if they were a table of raw numbers and indices.
struct SyntheticTable {
  Schema schema;
  std::shared_ptr<const Dataset> data;
};

SyntheticTable ReadSyntheticTable(Settings& settings, const std::vector<int64_t>& table_rows,
                                  bool has_column_tables);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_SYNTHETIC_TABLE_H_
