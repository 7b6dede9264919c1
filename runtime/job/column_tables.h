#ifndef LOCKSTEP_RUNTIME_JOB_COLUMN_TABLES_H_
#define LOCKSTEP_RUNTIME_JOB_COLUMN_TABLES_H_

#include <memory>
#include <string>

#include "runtime/job/table_encoding.h"
#include "runtime/models/embedding_bags.h"

namespace lockstep {

// What a network reads of one side's columns, in a schema with Schema::has_column_tables.
struct ColumnInputs {
  std::string dense_feature;
  int64_t dense_inputs = 0;
  // It has no width yet.
  EmbeddingBagsOptions bags;
};

// It has no inputs while `table` is empty. With `averages_lists`, a list's rows are averaged, and
// otherwise summed.
ColumnInputs InputsOfSide(const std::optional<TableEncoding>& table, Side side,
                          bool averages_lists);

// Turns the CSR inputs that `table` encodes into the features that InputsOfSide names.
std::shared_ptr<const Dataset> WithColumnInputs(std::shared_ptr<const Dataset> data,
                                                const TableEncoding& table);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_COLUMN_TABLES_H_
