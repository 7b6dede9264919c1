#ifndef LOCKSTEP_OPS_RAGGED_SPARE_ROWS_H_
#define LOCKSTEP_OPS_RAGGED_SPARE_ROWS_H_

#include <cstdint>

#include "ops/ragged/ragged.h"

namespace lockstep::internal {

// The rows that a GPU works on for these tokens, in a captured graph and outside one alike. A
// matrix product's bits depend on its rows, so this is what gives both the same bits.
int64_t RowsWithSpares(const Tensor& values);

// `values` without the mark of a graph's padding, and with zeros added to make up `rows`.
Tensor ExtendedTo(int64_t rows, const Tensor& values);

// On a GPU, x with values that any operator accepts, and that have RowsWithSpares. On a CPU, x.
Ragged WithSpareRows(const Ragged& x);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_RAGGED_SPARE_ROWS_H_
