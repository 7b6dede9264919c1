#ifndef LOCKSTEP_OPS_SPARSE_ROW_MERGE_KERNELS_H_
#define LOCKSTEP_OPS_SPARSE_ROW_MERGE_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

// keys[i] = (ids[i] << position_bits) + i. Ids past the count, or outside [0, limit), become
// `limit`, which sorts last.
struct PackKeys {
  Indices ids;
  Count count;
  int64_t limit;
  int position_bits;
  int64_t* keys;
};

// Turns sorted keys and their runs into IdGroups, dropping the run of `limit`.
struct UnpackGroups {
  const int64_t* keys;
  int64_t key_count;
  int64_t limit;
  int position_bits;
  int64_t* starts;
  int64_t* group_count;  // Comes in as the number of runs.
  int64_t capacity;
  int64_t* ids;
  int64_t* members;
};

// Copies the stored ids, and fills the rest of the capacity with -1.
struct PadIds {
  const int64_t* ids;
  Count count;
  int64_t* out;
};

// out[g] = the sum of the rows of `in` that are members of group g.
template <typename T>
struct SumGroups {
  const int64_t* starts;
  const int64_t* members;
  Count groups;
  const T* in;
  int64_t width;
  T* out;
};

// dense[ids[i]] += rows[i], for distinct ids.
template <typename T>
struct AddRows {
  const int64_t* ids;
  Count count;
  const T* rows;
  int64_t width;
  T* dense;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_SPARSE_ROW_MERGE_KERNELS_H_
