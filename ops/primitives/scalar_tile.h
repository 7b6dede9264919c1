#ifndef LOCKSTEP_OPS_PRIMITIVES_SCALAR_TILE_H_
#define LOCKSTEP_OPS_PRIMITIVES_SCALAR_TILE_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep {

// A tile of one column. Pointers address the start of a row; the tile adds its own column.
template <typename T>
struct ScalarTile {
  int64_t column;

  LOCKSTEP_INLINE T Splat(T value) const { return value; }
  LOCKSTEP_INLINE T Load(const T* row) const { return row[column]; }
  // A stride of 0 repeats the row's first element.
  LOCKSTEP_INLINE T LoadStrided(const T* row, int64_t stride) const { return row[column * stride]; }
  // For a row that may end early: columns from `length` on read as `padding`.
  LOCKSTEP_INLINE T LoadPadded(const T* row, int64_t length, T padding) const {
    return column < length ? row[column] : padding;
  }
  LOCKSTEP_INLINE void Store(T* row, T value) const { row[column] = value; }
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PRIMITIVES_SCALAR_TILE_H_
