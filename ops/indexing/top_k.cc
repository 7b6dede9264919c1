#include <algorithm>

#include "ops/indexing/indexing.h"
#include "ops/indexing/top_k_kernels.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

// How many elements one thread selects from before the merges. The result does not depend on it.
constexpr int64_t kFirstSpan = 1024;

Tensor BestOfLastAxis(const Tensor& x, int64_t k, bool largest) {
  const TensorOptions int64{DType::kInt64, x.device()};
  const Shape shape = x.shape().With(-1, k);
  if (shape.elements() == 0) return Tensor::Empty(shape, int64);
  const int64_t length = x.size(-1);
  const int64_t rows = x.elements() / length;
  kernels::BestOfSpans from{};
  Tensor best;
  for (int64_t span = std::min(kFirstSpan, length); from.span < length; span *= 2) {
    kernels::BestOfSpans to{.length = length, .span = span, .k = k};
    const Tensor next = Tensor::Empty({rows, to.spans(), to.room()}, int64);
    to.positions = next.data<int64_t>();
    WithAnyType(x.dtype(), [&]<typename T>() {
      Launch(x.device(), kernels::FindBestOfSpans<T>{x.data<T>(), rows, largest, from, to});
    });
    from = to;
    best = next;
  }
  return best.View(shape);
}

}  // namespace

TopKResult TopK(const Tensor& x, int64_t k, int axis, bool largest) {
  RequireDense("TopK", x);
  axis = x.shape().Axis("TopK", axis);
  if (k < 0 || k > x.size(axis))
    throw BadInput("TopK: cannot take ", k, " elements from axis ", axis, " of ", x.shape());
  const Tensor indices =
      axis == x.rank() - 1
          ? BestOfLastAxis(x, k, largest)
          : Transpose(BestOfLastAxis(Transpose(x.Detach(), axis, -1), k, largest), axis, -1);
  return {Gather(x, axis, indices), indices};
}

}  // namespace lockstep
