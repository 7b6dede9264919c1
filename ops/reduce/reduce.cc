#include "ops/reduce/reduce.h"

#include <limits>
#include <string_view>

#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/elementwise/elementwise.h"
#include "ops/pattern/row_sets.h"
#include "ops/pattern/structure.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

using kernels::Folding;

int NonEmptyAxis(std::string_view op, const Tensor& x, int axis) {
  RequireDense(op, x);
  axis = x.shape().Axis(op, axis);
  if (x.size(axis) == 0) throw BadInput(op, ": axis ", axis, " of ", x.shape(), " is empty");
  return axis;
}

Tensor Extreme(std::string_view op, Folding folding, const Tensor& x, int given_axis) {
  const int axis = NonEmptyAxis(op, x, given_axis);
  if (x.dtype() == DType::kInt32)
    return Cast(Extreme(op, folding, Cast(x, DType::kInt64), axis), DType::kInt32);
  const Tensor extreme = Fold(folding, x, axis, axis + 1);
  return Record(extreme.View(x.shape().Without(axis)),
                {{x, [=](const Tensor& dy) {
                    const Tensor winners = Equal(x, extreme);
                    return winners * (Unsqueeze(dy, axis) / Unsqueeze(Sum(winners, axis), axis));
                  }}});
}

// A constant to subtract before Exp: the largest element, kept finite so that infinities survive.
Tensor Shift(std::string_view op, const Tensor& x, int given_axis) {
  RequireFloating(op, x);
  const int axis = NonEmptyAxis(op, x, given_axis);
  const double finite = x.dtype() == DType::kFloat32 ? std::numeric_limits<float>::max()
                                                     : std::numeric_limits<double>::max();
  return Clamp(Fold(Folding::kMax, x, axis, axis + 1), -finite, finite);
}

Tensor SumOfRowSparse(const Tensor& x, int axis) {
  const SharedRowSet& rows = x.state().rows;
  if (axis == 0) return Sum(ZeroSpareRows(internal::ValuesOf(x), rows), 0);
  const Tensor sums = Unsqueeze(Sum(internal::ValuesOf(x), 1), 1);
  return Reshape(OverwriteRows(Tensor::Zeros({x.size(0), 1}, x.options()), rows, sums),
                 {x.size(0)});
}

}  // namespace

Tensor Sum(const Tensor& x) {
  if (x.storage() == Storage::kCsr) return Sum(internal::ValuesOf(x));
  if (x.storage() == Storage::kRowSparse) return Sum(SumOfRowSparse(x, 0));
  return Sum(Reshape(x, {x.elements()}), 0);
}

Tensor Sum(const Tensor& x, int axis) {
  axis = x.shape().Axis("Sum", axis);
  if (x.storage() == Storage::kCsr) {
    const int64_t length = x.size(1 - axis);
    const Entries sums =
        MergeEntries({PositionsOf(x, axis, 1 - axis), internal::ValuesOf(x)}, length);
    return Overwrite(Tensor::Zeros({length}, x.options()), sums.positions, sums.values);
  }
  if (x.storage() == Storage::kRowSparse) return SumOfRowSparse(x, axis);
  if (x.dtype() == DType::kInt32) return Sum(Cast(x, DType::kInt64), axis);
  return Record(Fold(Folding::kSum, x, axis, axis + 1).View(x.shape().Without(axis)),
                {{x, [axis, shape = x.shape()](const Tensor& dy) {
                    return BroadcastTo(Unsqueeze(dy, axis), shape);
                  }}});
}

Tensor Mean(const Tensor& x) {
  RequireFloating("Mean", internal::ValuesOf(x));
  return Sum(x) / static_cast<double>(x.elements());
}

Tensor Mean(const Tensor& x, int axis) {
  RequireFloating("Mean", internal::ValuesOf(x));
  const auto length = static_cast<double>(x.size(x.shape().Axis("Mean", axis)));
  return Sum(x, axis) / length;
}

Tensor Max(const Tensor& x, int axis) { return Extreme("Max", Folding::kMax, x, axis); }

Tensor Min(const Tensor& x, int axis) { return Extreme("Min", Folding::kMin, x, axis); }

Tensor ArgMax(const Tensor& x, int axis) {
  RequireFloating("ArgMax", x);
  axis = NonEmptyAxis("ArgMax", x, axis);
  const Tensor result = Tensor::Empty(x.shape().Without(axis), {DType::kInt64, x.device()});
  LaunchLike(x, [&]<typename T>() {
    return kernels::ArgMax<T>{x.data<T>(), result.data<int64_t>(), x.shape().Product(0, axis),
                              x.size(axis), x.shape().Product(axis + 1, x.rank())};
  });
  return result;
}

Tensor LogSumExp(const Tensor& x, int axis) {
  const Tensor shift = Shift("LogSumExp", x, axis);
  return Log(Sum(Exp(x - shift), axis)) + shift.View(x.shape().Without(axis));
}

Tensor Softmax(const Tensor& x, int axis) {
  const Tensor weights = Exp(x - Shift("Softmax", x, axis));
  return weights / Unsqueeze(Sum(weights, axis), axis);
}

Tensor LogSoftmax(const Tensor& x, int axis) {
  const Tensor shifted = x - Shift("LogSoftmax", x, axis);
  return shifted - Unsqueeze(Log(Sum(Exp(shifted), axis)), axis);
}

}  // namespace lockstep
