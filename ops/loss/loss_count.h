#ifndef LOCKSTEP_OPS_LOSS_LOSS_COUNT_H_
#define LOCKSTEP_OPS_LOSS_LOSS_COUNT_H_

#include <cstdint>

#include "ops/tensor/tensor.h"

namespace lockstep {

// Counts the losses that do not belong to an ignored label, so that the trainer can divide by that
// number. Open one around this thread's backward pass, giving the number of losses in the pass.
class LossCount {
 public:
  explicit LossCount(int64_t losses);
  ~LossCount();
  LossCount(const LossCount&) = delete;
  LossCount& operator=(const LossCount&) = delete;

  // Called by the backward of a loss that ignores labels, with 1 for each label that counts and
  // else 0. A mask whose size is not the number of losses is disregarded, and several masks are
  // combined by "or".
  static void Note(const Tensor& counted);

  // This thread's innermost count, or null. Fibers that share a thread each keep their own.
  static LossCount*& Open();

  // A vector with 1 for each loss that counts and 0 for each that is ignored. Undefined if all
  // count.
  const Tensor& counted() const { return counted_; }

 private:
  const int64_t losses_;
  Tensor counted_;
  LossCount* outer_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_LOSS_LOSS_COUNT_H_
