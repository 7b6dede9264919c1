// Dense collectives in which each rank owns a slice of the rows.

#ifndef LOCKSTEP_COMM_SPARSE_SLICES_H_
#define LOCKSTEP_COMM_SPARSE_SLICES_H_

#include <cstdint>
#include <vector>

#include "comm/sparse/wire.h"
#include "ops/base/range.h"

namespace lockstep {

// Rows [begin, end) of a dense tensor, sharing its memory.
Tensor RowsOf(const Tensor& tensor, int64_t begin, int64_t end);

// Cuts the rows of dense `tensor` into a slice for each rank, and returns this rank's slice, summed
// over the ranks in rank order. Its buffers total about one more `tensor` at any number of ranks.
Tensor ReduceScatter(Wire& wire, const Tensor& tensor);
// A rank's share of `rows` that are divided evenly among the ranks.
Range EqualShare(int64_t rows, int rank, int ranks);
// All those shares: rank r gets the rows from cuts[r] to cuts[r + 1] - 1.
std::vector<int64_t> EqualCuts(int64_t rows, int ranks);

// An in-place all-gather: given this rank's slice of each of `tensors`, fills in the other ranks'.
void AllGatherSlices(Wire& wire, const std::vector<Tensor>& tensors,
                     const std::vector<int64_t>& cuts);

// A dense all-reduce over `wire`. It sums in the tensor's own type, even if values travel as
// bfloat16.
void AllReduceOver(Wire& wire, const Tensor& tensor);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_SLICES_H_
