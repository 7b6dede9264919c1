#ifndef LOCKSTEP_OPS_PRIMITIVES_STRIDED_LAYOUT_H_
#define LOCKSTEP_OPS_PRIMITIVES_STRIDED_LAYOUT_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep {

// The strides by which a kernel reads two broadcast or permuted operands for a contiguous result.
// The result is seen as `rows` rows of `width` elements, where a row is the innermost axis after
// merging all axes that can merge.
struct StridedLayout {
  static constexpr int kMaxOuterAxes = 7;

  struct Operand {
    int64_t column_stride = 0;
    int64_t outer_strides[kMaxOuterAxes] = {};
  };

  int64_t rows = 1;
  int64_t width = 1;
  int outer_axes = 0;
  int64_t outer_sizes[kMaxOuterAxes] = {};  // Innermost first.
  Operand first;
  Operand second;

  template <typename Tile, typename T>
  LOCKSTEP_INLINE auto Load(const Operand& operand, const T* data, int64_t row, Tile tile) const {
    int axis = 0;
    for (; axis + 1 < outer_axes; ++axis) {
      data += row % outer_sizes[axis] * operand.outer_strides[axis];
      row /= outer_sizes[axis];
    }
    return tile.LoadStrided(data + row * operand.outer_strides[axis], operand.column_stride);
  }
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PRIMITIVES_STRIDED_LAYOUT_H_
