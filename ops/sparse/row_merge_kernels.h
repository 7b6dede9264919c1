#ifndef LOCKSTEP_OPS_SPARSE_ROW_MERGE_KERNELS_H_
#define LOCKSTEP_OPS_SPARSE_ROW_MERGE_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"
#include "ops/sparse/groups.h"

namespace lockstep::kernels {

// keys[i] = (ids[i] << position_bits) + i. Ids past the count, or outside [0, limit), become
// `limit`, which sorts last. An id too wide for that gives the bits from `first_id_bit` that fit.
struct PackKeys {
  Indices ids;
  Count count;
  int64_t limit;
  int position_bits;
  int64_t* keys;
  int first_id_bit = 0;
  // If not null, ids are read in this order.
  const int64_t* order = nullptr;
};

// new_order[i] = order[the position in keys[i]].
struct FollowKeys {
  const int64_t* keys;
  int64_t count;
  int position_bits;
  const int64_t* order;
  int64_t* new_order;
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
  Groups<T> groups;
  const int64_t* members;
  const T* in;
  int64_t width;
  T* out;
  // Rows [patch_begin, patch_end) are read from here instead.
  const T* patch = nullptr;
  int64_t patch_begin = 0;
  int64_t patch_end = 0;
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
