// The three algorithms of the sparse all-reduce. Each adds a row's terms to zero in rank order, so
// all give the same pattern and the same bits.

#ifndef LOCKSTEP_COMM_SPARSE_SPARSE_ALGORITHMS_H_
#define LOCKSTEP_COMM_SPARSE_SPARSE_ALGORITHMS_H_

#include <cstdint>
#include <vector>

#include "comm/sparse/owner_ranges.h"
#include "comm/sparse/wire.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

// This rank's rows of one or more row-sparse matrices that store the same ids.
struct SharedRows {
  int64_t table_rows;
  Tensor ids;
  // The stored rows of each matrix, as [ids, width].
  std::vector<Tensor> values;
  // How many ids each rank has.
  std::vector<int64_t> counts;
};

// The `gather` algorithm: every rank receives all rows, and merges them itself. It takes one round,
// but each rank's work grows with the number of ranks.
std::vector<Tensor> SumByGather(Wire& wire, const SharedRows& mine);

// The `owner` algorithm: each rank merges one range of ids, and then sends the sums to all. As the
// ids are sorted, every message is a slice that needs no copy.
std::vector<Tensor> SumByOwner(Wire& wire, const SharedRows& mine, const OwnerCuts& cuts);

// The `dense` algorithm: a reduce-scatter of the densified tables and of a mask of their stored
// rows, and then an all-gather of the sums. Its memory depends only on the table's size, and it
// sorts nothing.
std::vector<Tensor> SumByDense(Wire& wire, const SharedRows& mine);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_SPARSE_ALGORITHMS_H_
