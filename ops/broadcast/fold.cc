#include "ops/broadcast/fold.h"

#include <algorithm>
#include <vector>

#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

// How many rows one lane or one team folds at a time. They are fixed, so that no sum depends on the
// threads or the device.
constexpr int64_t kRowsForALane = 32;
constexpr int64_t kRowsForATeam = 16384;

}  // namespace

Tensor Fold(kernels::Folding folding, const Tensor& x, int first, int last) {
  std::vector<int64_t> sizes = x.shape().sizes();
  std::fill(sizes.begin() + first, sizes.begin() + last, 1);
  const Shape shape(sizes);
  if (shape.elements() == 0) return Tensor::Empty(shape, x.options());

  const int64_t slices = x.shape().Product(0, first);
  const int64_t inner = x.shape().Product(last, x.rank());
  Tensor partial = x.Detach();
  for (int64_t length = x.shape().Product(first, last), round = 0; length != 1; ++round) {
    // A team reads a column with a stride, which is slow. So the first round reads whole rows.
    const bool by_teams =
        IsFloating(x.dtype()) && (inner == 1 || (round > 0 && length > kRowsForALane));
    const int64_t block_length = by_teams ? kRowsForATeam : kRowsForALane;
    const int64_t blocks = std::max<int64_t>(1, DivideRoundingUp(length, block_length));
    const Tensor next = Tensor::Empty({slices, blocks, inner}, x.options());
    const auto kernel = [&]<typename T>() {
      return kernels::FoldBlocks<T>{folding, by_teams, partial.data<T>(), next.data<T>(), slices,
                                    length,  inner,    block_length,      blocks};
    };
    if (IsFloating(x.dtype())) {
      LaunchLike(x, kernel);
    } else {
      Launch(x.device(), kernel.operator()<int64_t>());
    }
    partial = next;
    length = blocks;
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
