#ifndef LOCKSTEP_OPS_SHAPE_SHAPE_KERNELS_H_
#define LOCKSTEP_OPS_SHAPE_SHAPE_KERNELS_H_

#include <cstdint>

#include "ops/shape/strided_layout.h"

namespace lockstep::kernels {

// `in` is the layout's first operand.
template <typename T>
struct CopyStrided {
  const T* in;
  T* out;
  StridedLayout layout;
};

// Copies `rows` runs of `width` elements between matrices with other row lengths.
template <typename T>
struct CopyBlock {
  const T* in;
  int64_t in_width;
  T* out;
  int64_t out_width;
  int64_t rows;
  int64_t width;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_SHAPE_SHAPE_KERNELS_H_
