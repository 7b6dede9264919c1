// Operators that choose each element from one of their operands.

#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/elementwise_kernels.h"
#include "ops/elementwise/operands.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

// The condition as the kernel reads it: in `shape`, and in the floating type as wide as `dtype`.
Tensor ConditionFor(const Tensor& condition, const Shape& shape, DType dtype) {
  // A tiny float64 would become a float32 zero.
  const bool may_vanish = condition.dtype() == DType::kFloat64 && SizeOf(dtype) == 4;
  const Tensor flags = Converted(may_vanish ? NotEqual(condition, 0) : condition,
                                 SizeOf(dtype) == 4 ? DType::kFloat32 : DType::kFloat64);
  return flags.shape() == shape ? flags : BroadcastTo(flags, shape);
}

}  // namespace

Tensor Where(const Tensor& condition, const Tensor& a, const Tensor& b) {
  RequireDense("Where", condition);
  if (condition.device() != a.device()) {
    throw BadInput("Where: the condition ", condition.Describe(), " and ", a.Describe(),
                   " are on different devices");
  }
  const Shape shape = BroadcastShapes("Where", condition.shape(), ShapeOfResult("Where", a, b));
  const Tensor flags = ConditionFor(condition, shape, a.dtype());
  const Tensor y = Tensor::Empty(shape, a.options());
  LaunchCopy(y, [&]<typename T>() {
    return kernels::Where<T>{flags.data<T>(), BitsOf<T>(a), BitsOf<T>(b), BitsOf<T>(y),
                             LayOutOperands(shape, a, b)};
  });
  const auto by_a = [flags, of_a = a.shape()](const Tensor& dy) {
    return SumToShape(Where(flags, dy, 0), of_a);
  };
  const auto by_b = [flags, of_b = b.shape()](const Tensor& dy) {
    return SumToShape(Where(flags, 0, dy), of_b);
  };
  return Record(y, {{a, by_a}, {b, by_b}});
}

Tensor Clamp(const Tensor& x, std::optional<Scalar> low, std::optional<Scalar> high) {
  if (!low && !high) throw BadInput("Clamp: needs a lower bound, an upper bound or both");
  const bool keeps_zero = (!low || low->value() <= 0) && (!high || high->value() >= 0);
  if (x.storage() != Storage::kDense && keeps_zero)
    return internal::WithValues(x, Clamp(internal::ValuesOf(x), low, high));
  RequireDense("Clamp", x);
  Tensor y = x.Detach();
  if (low) y = Maximum(y, low->AsTensor("Clamp", x.options()));
  if (high) y = Minimum(y, high->AsTensor("Clamp", x.options()));
  return Record(y, {{x, [x, low, high](const Tensor& dy) {
                       const Tensor dx = low ? Where(x > *low, dy, 0) : dy;
                       return high ? Where(x < *high, dx, 0) : dx;
                     }}});
}

}  // namespace lockstep
