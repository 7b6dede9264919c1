#ifndef LOCKSTEP_OPS_RANDOM_RANDOM_KERNELS_H_
#define LOCKSTEP_OPS_RANDOM_RANDOM_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

enum class Distribution : uint8_t { kUniform, kNormal };

// offset + scale * a standard draw.
template <typename T>
struct Draw {
  Distribution distribution;
  uint64_t key;
  double offset;
  double scale;
  T* out;
  int64_t count;
};

template <typename T>
struct Dropout {
  uint64_t key;
  Indices positions;
  const int64_t* steps;  // Null for zeros.
  double rate;
  const T* x;
  T* y;
  int64_t rows;
  int64_t width;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_RANDOM_RANDOM_KERNELS_H_
