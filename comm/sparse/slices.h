// Dense collectives in which each rank owns a slice of the rows.

#ifndef LOCKSTEP_COMM_SPARSE_SLICES_H_
#define LOCKSTEP_COMM_SPARSE_SLICES_H_

#include <cstdint>
#include <vector>

#include "comm/sparse/wire.h"

namespace lockstep {

// Rows [begin, end) of a dense tensor, sharing its memory.
Tensor RowsOf(const Tensor& tensor, int64_t begin, int64_t end);

// Cuts the rows of dense `tensor` into a slice for each rank, and returns this rank's, summed over
// the ranks in their order. It holds no more than one more `tensor`, however many ranks there are.
Tensor ReduceScatter(Wire& wire, const Tensor& tensor);
// Rank r's slice is rows cuts[r] to cuts[r + 1] - 1.
std::vector<int64_t> EqualCuts(int64_t rows, int ranks);

// Given this rank's slice of each of `tensors`, fills in the others' slices.
void AllGatherSlices(Wire& wire, const std::vector<Tensor>& tensors,
                     const std::vector<int64_t>& cuts);

// A dense all-reduce that sums in the tensor's own type, whatever the wire's.
void AllReduceOver(Wire& wire, const Tensor& tensor);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_SLICES_H_
