#ifndef LOCKSTEP_COMM_COMPRESSION_KERNELS_H_
#define LOCKSTEP_COMM_COMPRESSION_KERNELS_H_

#include <cstdint>

namespace lockstep::kernels {

// Rounds to nearest, and ties to even.
template <typename T>
struct ToBfloat16 {
  const T* in;
  uint16_t* out;
  int64_t count;
};

template <typename T>
struct FromBfloat16 {
  const uint16_t* in;
  T* out;
  int64_t count;
};

// owed += gradient, and keys[i] = (the float32 bits of |owed[i]| << 32) + i.
template <typename T>
struct AddAndRank {
  const T* gradient;
  T* owed;
  int64_t* keys;
  int64_t count;
};

// Moves the elements that `keys` name out of `owed`, and drops any that stay and are not finite.
template <typename T>
struct TakeRanked {
  const int64_t* keys;
  int64_t taken;
  T* owed;
  int64_t count;
  int64_t* ids;
  T* values;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_COMM_COMPRESSION_KERNELS_H_
