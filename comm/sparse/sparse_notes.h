// The first round of a sparse all-reduce, in which the ranks check that they sum the same kinds of
// matrices, and learn all that the later rounds need.

#ifndef LOCKSTEP_COMM_SPARSE_SPARSE_NOTES_H_
#define LOCKSTEP_COMM_SPARSE_SPARSE_NOTES_H_

#include <cstdint>
#include <vector>

#include "comm/sparse/sparse_all_reduce.h"

namespace lockstep {

// What one rank says of one matrix.
struct SparseNote {
  // Of its stored rows.
  int64_t count;
  // The first matrix with the same ids.
  int64_t first_alike;
  int64_t link;
  // From its SparseHistory.
  int64_t last_total;
  int64_t last_distinct;
  int64_t ranges_checksum;
  // Where those ranges begin among its ids, and then their end. Empty with no ranges.
  std::vector<int64_t> cuts;
};

// For each matrix, every rank's note.
using SparseNotes = std::vector<std::vector<SparseNote>>;

// `tables` are the matrices in row-sparse form. It waits for the device once, and throws on all
// ranks if they differ. A history whose matrix has changed its rows or its device is cleared.
SparseNotes ShareSparseNotes(Communicator& communicator, const SparseOptions& options,
                             const std::vector<Tensor>& matrices, const std::vector<Tensor>& tables,
                             std::vector<internal::SparseHistory>& histories);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_SPARSE_NOTES_H_
