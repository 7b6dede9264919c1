// The first round of a sparse all-reduce, in which the ranks check that they sum the same kinds of
// matrices, and learn all that the later rounds need.

#ifndef LOCKSTEP_COMM_SPARSE_SPARSE_NOTES_H_
#define LOCKSTEP_COMM_SPARSE_SPARSE_NOTES_H_

#include <cstdint>
#include <vector>

#include "comm/sparse/sparse_all_reduce.h"

namespace lockstep {

// The metadata that one rank sends to all others about one of its matrices.
struct SparseNote {
  // The number of rows that the matrix stores on this rank.
  int64_t count;
  // The index of the first matrix of the call that has the same ids as this one.
  int64_t first_alike;
  int64_t link;
  // The next three fields come from the matrix's SparseHistory.
  int64_t last_total;
  int64_t last_distinct;
  int64_t ranges_checksum;
  // Where each owner's range begins among this rank's ids, followed by their number. Empty if the
  // history has no ranges.
  std::vector<int64_t> cuts;
};

// For each matrix, every rank's note.
using SparseNotes = std::vector<std::vector<SparseNote>>;

// All-gathers the notes of `matrices`, whose row-sparse forms are `tables`. It waits for the device
// once, and throws on all ranks if their matrices differ in kind. It clears the history of a matrix
// whose number of rows or device has changed.
SparseNotes ShareSparseNotes(Communicator& communicator, const SparseOptions& options,
                             const std::vector<Tensor>& matrices, const std::vector<Tensor>& tables,
                             std::vector<internal::SparseHistory>& histories);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_SPARSE_NOTES_H_
