#ifndef LOCKSTEP_COMM_SPARSE_ALL_REDUCE_H_
#define LOCKSTEP_COMM_SPARSE_ALL_REDUCE_H_

#include <vector>

#include "comm/communicator.h"
#include "ops/engine/tensor.h"

namespace lockstep {

// Sums each row-sparse matrix over the ranks, and returns the sums in order. A sum stores the union
// of the ranks' rows, any of which may be none. All matrices are on one device.
//
// This is the `gather` algorithm. Every rank receives all ranks' stored rows and merges them itself
// in rank order, so all get the same bits, and the traffic follows the rows touched and never the
// table's size. Matrices that share their ids on every rank, as the gradients of tables read by one
// batch do, send and sort those ids once.
std::vector<Tensor> AllReduceRowSparse(Communicator& communicator,
                                       const std::vector<Tensor>& matrices);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_ALL_REDUCE_H_
