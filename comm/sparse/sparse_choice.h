#ifndef LOCKSTEP_COMM_SPARSE_SPARSE_CHOICE_H_
#define LOCKSTEP_COMM_SPARSE_SPARSE_CHOICE_H_

#include <cstdint>

#include "comm/sparse/sparse_all_reduce.h"
#include "comm/transport/transport.h"

namespace lockstep {

// What all ranks know of an exchange before it starts.
struct SparseWorkload {
  int ranks;
  int64_t table_rows;
  // An id, and its values in all matrices.
  int64_t row_bytes;
  // Of all ranks together.
  int64_t total_rows;
  // The expected size of the union, as a part of `total_rows`.
  double distinct_fraction;
  // Where the rows are merged.
  Device device;
  // The slowest of any rank's.
  Interconnect link;
};

// A pure function, so that all ranks agree.
SparseAlgorithm ChooseAlgorithm(const SparseWorkload& work);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_SPARSE_CHOICE_H_
