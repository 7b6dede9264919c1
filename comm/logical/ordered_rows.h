#ifndef LOCKSTEP_COMM_LOGICAL_ORDERED_ROWS_H_
#define LOCKSTEP_COMM_LOGICAL_ORDERED_ROWS_H_

#include <vector>

#include "comm/logical/logical_ranks.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

// A table, and the row-sparse gradient of each of this rank's parts, which may be undefined. For a
// sharded table, those are the gradients of its fetched rows.
struct TableTerms {
  Tensor table;
  std::vector<Tensor> gradients;
};

// Returns each table's row-sparse gradient: all of a replicated one, or that of this rank's rows.
// No rank merges its parts, so each row's terms are added in the order of the parts' numbers,
// wherever they were computed and whoever owns the row. Sharded tables must still be fetched.
std::vector<Tensor> SumRowsInOrder(const LogicalRanks& ranks,
                                   const std::vector<TableTerms>& tables);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_LOGICAL_ORDERED_ROWS_H_
