#ifndef LOCKSTEP_OPS_SPARSE_COLUMN_GROUPS_H_
#define LOCKSTEP_OPS_SPARSE_COLUMN_GROUPS_H_

#include "ops/tensor/tensor_state.h"

namespace lockstep {

// The entries of CSR x grouped by column, without those whose column is negative. The pattern keeps
// the result, so that all tables that one batch reads share a single sort.
const internal::ColumnGroups& GroupedByColumn(const Tensor& x);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_SPARSE_COLUMN_GROUPS_H_
