#ifndef LOCKSTEP_OPS_REDUCE_REDUCE_KERNELS_H_
#define LOCKSTEP_OPS_REDUCE_REDUCE_KERNELS_H_

#include <cstdint>

namespace lockstep::kernels {

enum class Folding : uint8_t { kSum, kMax, kMin };

// The rows that one tile folds, in order. Fixed, so that no sum depends on threads or device.
constexpr int64_t kFoldBlockRows = 64;

// Each slice is `slice_elements` read as rows of `width`, of which the last may be short. Each
// block of rows folds to one, so `out` is [slices, blocks, width].
template <typename T>
struct FoldBlocks {
  Folding folding;
  const T* in;
  T* out;
  int64_t slices;
  int64_t slice_elements;
  int64_t width;
  int64_t blocks;
};

// in [outer, length, inner] to out [outer, inner].
template <typename T>
struct ArgMax {
  const T* in;
  int64_t* out;
  int64_t outer;
  int64_t length;
  int64_t inner;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_REDUCE_REDUCE_KERNELS_H_
