// Three ways to sum row-sparse matrices over the ranks. Each adds a row's terms to zero in rank
// order, so all give the same pattern and the same bits.

#ifndef LOCKSTEP_COMM_SPARSE_SPARSE_ALGORITHMS_H_
#define LOCKSTEP_COMM_SPARSE_SPARSE_ALGORITHMS_H_

#include <cstdint>
#include <vector>

#include "comm/sparse/owner_ranges.h"
#include "comm/sparse/wire.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

// This rank's part of matrices that store the same ids.
struct SharedRows {
  int64_t table_rows;
  Tensor ids;
  // [ids, width] for each matrix.
  std::vector<Tensor> values;
  // How many ids each rank has.
  std::vector<int64_t> counts;
};

// Every rank receives all rows, and merges them itself. One round, but its work grows with the
// ranks.
std::vector<Tensor> SumByGather(Wire& wire, const SharedRows& mine);

// Each rank merges one range of ids, and then sends the sums to all. As the ids are sorted, every
// message is a slice that needs no copy.
std::vector<Tensor> SumByOwner(Wire& wire, const SharedRows& mine, const OwnerCuts& cuts);

// Each rank receives one slice of every rank's dense table, with a mask of the rows stored, and
// sends the sums to all. Its memory follows the table alone, and it sorts nothing.
std::vector<Tensor> SumByDense(Wire& wire, const SharedRows& mine);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_SPARSE_ALGORITHMS_H_
