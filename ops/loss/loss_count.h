#ifndef LOCKSTEP_OPS_LOSS_LOSS_COUNT_H_
#define LOCKSTEP_OPS_LOSS_LOSS_COUNT_H_

#include <cstdint>

#include "ops/tensor/tensor.h"

namespace lockstep {

// While it lives, it learns from this thread's backward pass which of the pass's `losses` belong to
// ignored labels, so that a mean can leave them out.
class LossCount {
 public:
  explicit LossCount(int64_t losses);
  ~LossCount();
  LossCount(const LossCount&) = delete;
  LossCount& operator=(const LossCount&) = delete;

  // For the backward of a loss that ignores labels: 1 for each label that counts, else 0. It tells
  // of the pass's losses only if there are as many. A place counts if any such loss counts it.
  static void Note(const Tensor& counted);

  // How many count, as a scalar on the device. Undefined if all do.
  Tensor counted() const;

 private:
  const int64_t losses_;
  Tensor counted_;
  LossCount* outer_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_LOSS_LOSS_COUNT_H_
