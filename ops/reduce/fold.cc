#include "ops/reduce/fold.h"

#include <algorithm>
#include <vector>

#include "ops/engine/launch.h"

namespace lockstep {

Tensor Fold(kernels::Folding folding, const Tensor& x, int first, int last) {
  std::vector<int64_t> sizes = x.shape().sizes();
  std::fill(sizes.begin() + first, sizes.begin() + last, 1);
  const Shape shape(sizes);
  if (shape.elements() == 0) return Tensor::Empty(shape, x.options());

  const int64_t slices = x.shape().Product(0, first);
  const int64_t inner = x.shape().Product(last, x.rank());
  Tensor partial = x;
  for (int64_t elements = x.elements() / slices; elements != inner;) {
    // A long innermost axis is dealt out to columns, which fill SIMD lanes and GPU warps.
    constexpr int64_t kColumns = 64;
    const int64_t width = inner == 1 && elements > kColumns ? kColumns : inner;
    const int64_t blocks =
        std::max<int64_t>(1, DivideRoundingUp(elements, width * kernels::kFoldBlockRows));
    const Tensor next = Tensor::Empty({slices, blocks, width}, x.options());
    LaunchLike(x, [&]<typename T>() {
      return kernels::FoldBlocks<T>{
          folding, partial.data<T>(), next.data<T>(), slices, elements, width, blocks};
    });
    partial = next;
    elements = blocks * width;
  }
  return partial.View(shape);
}

Tensor SumToShape(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const int added_axes = x.rank() - shape.rank();
  const auto is_summed = [&](int axis) {
    return axis < added_axes || shape[axis - added_axes] == 1;
  };
  Tensor sum = x;
  for (int first = 0; first < x.rank(); ++first) {
    int last = first;
    while (last < x.rank() && is_summed(last)) ++last;
    if (last > first) sum = Fold(kernels::Folding::kSum, sum, first, last);
    first = last;
  }
  return sum.View(shape);
}

}  // namespace lockstep
