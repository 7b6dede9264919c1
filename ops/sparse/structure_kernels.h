#ifndef LOCKSTEP_OPS_SPARSE_STRUCTURE_KERNELS_H_
#define LOCKSTEP_OPS_SPARSE_STRUCTURE_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

// out[entry] = row * row_stride + column * column_stride.
struct EntryPositions {
  const int64_t* offsets;
  Indices columns;
  int64_t rows;
  int64_t entries;
  int64_t row_stride;
  int64_t column_stride;
  int64_t* out;
};

// The CSR pattern of ascending row-major positions.
struct SplitPositions {
  const int64_t* positions;
  int64_t entries;
  int64_t rows;
  int64_t width;
  int64_t* offsets;
  int64_t* columns;
};

// out[i] = how many of `sorted` are below needles[i].
struct LowerBounds {
  const int64_t* sorted;
  int64_t size;
  const int64_t* needles;
  int64_t count;
  int64_t* out;
};

// out[i] = the group that position i is a member of.
struct GroupOfMembers {
  const int64_t* starts;
  const int64_t* members;
  int64_t groups;
  int64_t* out;
};

template <typename T>
struct Pick {
  const T* from;
  const int64_t* positions;
  int64_t count;
  T* out;
};

// For distinct positions.
template <typename T>
struct Overwrite {
  const T* values;
  const int64_t* positions;
  int64_t count;
  T* out;
};

// flags[row] = 1 if it holds anything but zeros, else 0; and a 0 after them.
template <typename T>
struct FlagNonzeroRows {
  const T* x;
  int64_t rows;
  int64_t width;
  int64_t* flags;
};

// Lists the flagged rows, from the flags' exclusive scan.
struct ListFlagged {
  const int64_t* scan;
  int64_t rows;
  int64_t* out;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_SPARSE_STRUCTURE_KERNELS_H_
