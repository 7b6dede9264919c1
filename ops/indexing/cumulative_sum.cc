#include "ops/autograd/tape.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/indexing_kernels.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

// For a floating or int64 tensor. It sums each block, takes the cumulative sum of those sums, and
// then goes through each block again from the sum of the blocks before it.
Tensor RunningSums(const Tensor& x, int axis, bool from_end) {
  const Tensor y = Tensor::Empty(x.shape(), x.options());
  if (y.elements() == 0) return y;
  const int64_t outer = x.shape().Product(0, axis);
  const int64_t inner = x.shape().Product(axis + 1, x.rank());
  const int64_t blocks = DivideRoundingUp(x.size(axis), kernels::kCumSumBlock);
  const auto sum_as = [&]<typename T>() {
    using Total = kernels::CumSumBlocks<T>::Total;
    kernels::CumSumBlocks<T> pass{BitsOf<T>(x), outer, x.size(axis), inner, blocks, from_end};
    Tensor totals;
    if (blocks > 1) {
      totals = Tensor::Empty({outer, blocks, inner},
                             {IsFloating(x.dtype()) ? DType::kFloat64 : DType::kInt64, x.device()});
      pass.totals = BitsOf<Total>(totals);
      Launch(x.device(), pass);
      totals = RunningSums(totals, 1, /*from_end=*/false);
      pass.totals = BitsOf<Total>(totals);
    }
    pass.out = BitsOf<T>(y);
    Launch(x.device(), pass);
  };
  if (IsFloating(x.dtype())) {
    WithFloatingType(x.dtype(), sum_as);
  } else {
    sum_as.operator()<uint64_t>();
  }
  return y;
}

}  // namespace

Tensor CumSum(const Tensor& x, int axis) {
  RequireDense("CumSum", x);
  axis = x.shape().Axis("CumSum", axis);
  if (x.dtype() == DType::kInt32) return CumSum(Cast(x, DType::kInt64), axis);
  return Record(
      RunningSums(x, axis, /*from_end=*/false),
      {{x, [axis](const Tensor& dy) { return RunningSums(dy, axis, /*from_end=*/true); }}});
}

}  // namespace lockstep
