#ifndef LOCKSTEP_COMM_SPARSE_SPARSE_CHOICE_H_
#define LOCKSTEP_COMM_SPARSE_SPARSE_CHOICE_H_

#include <cstdint>

#include "comm/sparse/sparse_all_reduce.h"
#include "comm/transport/transport.h"

namespace lockstep {

// What all ranks know about a sparse exchange before it starts, from which they choose its
// algorithm.
struct SparseWorkload {
  int ranks;
  int64_t table_rows;
  // The bytes of one id and of its row in every matrix of the exchange.
  int64_t row_bytes;
  // The sum of the ranks' numbers of stored rows.
  int64_t total_rows;
  // The expected number of distinct ids, as a fraction of `total_rows`.
  double distinct_fraction;
  // The device on which the rows are merged.
  Device device;
  // The slowest interconnect that any rank uses.
  Interconnect link;
};

// Picks the algorithm that a cost model expects to be fastest. It is a pure function, so all ranks
// pick the same.
SparseAlgorithm ChooseAlgorithm(const SparseWorkload& work);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_SPARSE_CHOICE_H_
