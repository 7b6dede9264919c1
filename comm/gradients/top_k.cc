#include "comm/gradients/top_k.h"

#include <cmath>

#include "comm/sparse/compression_kernels.h"
#include "ops/tensor/launch_primitive.h"
#include "ops/tensor/row_merge.h"

namespace lockstep {

Tensor TakeLargest(const Tensor& gradient, const Tensor& residual, double fraction) {
  const int64_t count = gradient.elements();
  if (count > int64_t{1} << 32)
    throw BadInput("top-k takes at most 2^32 elements in one parameter, not ", count);
  const auto taken = static_cast<int64_t>(std::ceil(fraction * static_cast<double>(count)));
  const TensorOptions int64{DType::kInt64, gradient.device()};
  const Tensor keys = Tensor::Empty({count}, int64);
  const Tensor sorted = Tensor::Empty({count}, int64);
  const Tensor ids = Tensor::Empty({taken}, int64);
  const Tensor values = Tensor::Empty({taken, 1}, gradient.options());
  WithFloatingType(gradient.dtype(), [&]<typename T>() {
    Launch(int64.device, kernels::AddAndRank<T>{gradient.data<T>(), residual.data<T>(),
                                                keys.data<int64_t>(), count});
    LaunchPrimitive(int64.device,
                    kernels::SortKeys{keys.data<int64_t>(), sorted.data<int64_t>(), count, 32, 63});
    Launch(int64.device,
           kernels::TakeRanked<T>{sorted.data<int64_t>() + count - taken, taken, residual.data<T>(),
                                  count, ids.data<int64_t>(), values.data<T>()});
  });
  return SumGroups(GroupIds(ids, taken, count), values, count);
}

}  // namespace lockstep
