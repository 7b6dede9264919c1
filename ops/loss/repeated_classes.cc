#include "ops/loss/repeated_classes.h"

#include "ops/loss/loss_kernels.h"
#include "ops/tensor/launch.h"

namespace lockstep::internal {

void MaskRepeatedClasses(const Tensor& logits, const Tensor& ids, const Tensor& labels) {
  LaunchLike(logits, [&]<typename T>() {
    return kernels::MaskRepeatedClasses<T>{logits.data<T>(), logits.size(0), logits.size(1),
                                           ids.data<int64_t>(), labels.data<int64_t>()};
  });
}

}  // namespace lockstep::internal
