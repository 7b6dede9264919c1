#ifndef LOCKSTEP_COMM_SPARSE_COO_ALL_REDUCE_H_
#define LOCKSTEP_COMM_SPARSE_COO_ALL_REDUCE_H_

#include <cstdint>
#include <vector>

#include "comm/sparse/sparse_all_reduce.h"
#include "ops/sparse/sparse.h"

namespace lockstep {

// Rows of a matrix in any order and with repeats, as in an uncoalesced COO tensor of PyTorch.
struct CooRows {
  int64_t table_rows;
  Tensor ids;     // int64 [entries], from 0 and below `table_rows`.
  Tensor values;  // Floating [entries, columns].
};

// Merges each matrix's repeated rows, and returns its sum over the ranks in new memory. A matrix
// whose ids are the very memory of the one before it shares that one's sort and exchange.
std::vector<RowSparseParts> AllReduceCoo(SparseAllReduce& reduce,
                                         const std::vector<CooRows>& matrices);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_COO_ALL_REDUCE_H_
