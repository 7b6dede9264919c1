#ifndef LOCKSTEP_OPS_ELEMENTWISE_ELEMENTWISE_KERNELS_H_
#define LOCKSTEP_OPS_ELEMENTWISE_ELEMENTWISE_KERNELS_H_

#include <cstdint>

#include "ops/elementwise/functors.h"
#include "ops/shape/strided_layout.h"

namespace lockstep::kernels {

template <typename Functor, typename T>
struct Unary {
  const T* x;
  T* y;
  int64_t count;
};

template <typename Functor, typename T>
struct UnaryGradient {
  const T* x;
  const T* y;
  const T* dy;
  T* dx;
  int64_t count;
};

template <typename Functor, typename T>
struct Binary {
  const T* a;
  const T* b;
  T* y;
  StridedLayout layout;
};

// The gradient by a or by b, in the result's shape.
template <typename Functor, typename T>
struct BinaryGradient {
  const T* a;
  const T* b;
  const T* dy;
  T* out;
  StridedLayout layout;
  bool by_a;
};

// y = Functor(y, value) at each entry of a CSR matrix.
template <typename Functor, typename T>
struct PatchEntries {
  const int64_t* offsets;
  Indices columns;
  const T* values;
  int64_t entries;
  T* y;
  int64_t rows;
  int64_t width;
};

// Adds `bias` to each row of y, and then perhaps applies ReLU, in place.
template <typename T>
struct AddBias {
  T* y;
  const T* bias;
  int64_t rows;
  int64_t width;
  bool rectify;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_ELEMENTWISE_ELEMENTWISE_KERNELS_H_
