#ifndef LOCKSTEP_OPS_SPARSE_SPARSE_KERNELS_H_
#define LOCKSTEP_OPS_SPARSE_SPARSE_KERNELS_H_

#include <cstdint>

#include "ops/engine/fault.h"
#include "ops/primitives/arguments.h"
#include "ops/sparse/groups.h"

namespace lockstep::kernels {

template <typename T>
struct Csr {
  const int64_t* offsets;
  Indices columns;
  const T* values;
  int64_t rows;
  int64_t capacity;
};

// The columns of a CSR matrix that hold anything. For each member i of group g, column
// `columns[g]` has `values[entries[i]]` in row `rows[i]`.
template <typename T>
struct CsrByColumn {
  Groups<T> groups;
  const int64_t* columns;
  const int64_t* entries;
  const int64_t* rows;
  const T* values;
};

// member_rows[i] = the row that holds entry members[i]. `entry_rows` is scratch.
struct FindMemberRows {
  const int64_t* offsets;
  int64_t rows;
  const int64_t* members;
  Count entries;
  int64_t* entry_rows;
  int64_t* member_rows;
};

template <typename T>
struct CsrTimes {
  Csr<T> x;
  const T* table;
  int64_t width;
  T* out;
};

// The stored rows of x' dy.
template <typename T>
struct CsrTransposeTimes {
  CsrByColumn<T> x;
  const T* dy;
  int64_t width;
  T* out;
};

// pairs = (s² - x²V²) / 2 for each factor, and sums = xw.
template <typename T>
struct Factorize {
  Csr<T> x;
  const T* linear;
  const T* factors;
  int64_t width;
  T* pooled;
  T* pairs;
  T* sums;
};

// The stored rows of x' d_scores, and of x' through_s - V * (x²)' d_scores.
template <typename T>
struct FactorizeGradient {
  CsrByColumn<T> x;
  const T* factors;
  int64_t width;
  const T* through_s;
  const T* d_scores;
  T* d_linear;
  T* d_factors;
};

// out[entry] = row `rows[entry]` of a, dotted with row `columns[entry]` of b.
template <typename T>
struct SampledProduct {
  const int64_t* rows;
  Indices columns;
  int64_t entries;
  const T* a;
  const T* b;
  int64_t width;
  T* out;
};

// Rows past the count become zeros.
template <typename T>
struct GatherRows {
  const T* table;
  int64_t limit;
  int64_t width;
  Indices ids;
  Count count;
  T* out;
  FaultReport fault;
};

// The lengths of `count` chosen rows, and a 0 after them.
struct RowLengths {
  const int64_t* offsets;
  int64_t limit;
  Indices rows;
  int64_t count;
  int64_t* lengths;
  FaultReport fault;
};

// `columns` has the index type of `from`.
template <typename T>
struct CopyCsrRows {
  Csr<T> from;
  Indices rows;
  int64_t count;
  const int64_t* offsets;
  void* columns;
  T* values;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_SPARSE_SPARSE_KERNELS_H_
