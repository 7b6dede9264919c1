#ifndef LOCKSTEP_OPS_LOSS_LOSS_KERNELS_H_
#define LOCKSTEP_OPS_LOSS_LOSS_KERNELS_H_

#include <cstdint>

#include "ops/engine/fault.h"
#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

template <typename T>
struct ClassScores {
  const T* logits;
  const T* normalizers;  // The log of each row's sum of exponentials.
  Indices labels;
  int64_t rows;
  int64_t classes;
};

template <typename T>
struct CrossEntropy {
  ClassScores<T> scores;
  T* losses;
  FaultReport fault;
};

template <typename T>
struct CrossEntropyGradient {
  ClassScores<T> scores;
  const T* dy;
  T* dx;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_LOSS_LOSS_KERNELS_H_
