#ifndef LOCKSTEP_OPS_PRIMITIVES_SCALAR_TILE_H_
#define LOCKSTEP_OPS_PRIMITIVES_SCALAR_TILE_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep {

// A tile (see kernel.h) of one column. Its methods take a pointer to the start of a row, and add
// the tile's column.
template <typename T>
struct ScalarTile {
  int64_t column;

  LOCKSTEP_INLINE T Splat(T value) const { return value; }
  LOCKSTEP_INLINE T Load(const T* row) const { return row[column]; }
  // Loads from a row whose elements are `stride` apart. A stride of 0 broadcasts the first.
  LOCKSTEP_INLINE T LoadStrided(const T* row, int64_t stride) const { return row[column * stride]; }
  // Loads from a row of `length` columns. Columns past its end read as `padding`.
  LOCKSTEP_INLINE T LoadPadded(const T* row, int64_t length, T padding) const {
    return column < length ? row[column] : padding;
  }
  LOCKSTEP_INLINE void Store(T* row, T value) const { row[column] = value; }
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PRIMITIVES_SCALAR_TILE_H_
