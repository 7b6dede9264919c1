#ifndef LOCKSTEP_OPS_INDEXING_INDEXING_KERNELS_H_
#define LOCKSTEP_OPS_INDEXING_INDEXING_KERNELS_H_

#include <cstdint>
#include <type_traits>

#include "ops/device/fault.h"
#include "ops/primitives/strided_layout.h"

namespace lockstep::kernels {

// For each element of `index`, the row-major position in another tensor that it names. An index
// outside [0, limit) gives -1, and raises `fault`.
struct LocateIndices {
  Indices index;
  // Its first operand has the other tensor's strides, with 0 for the axis that `index` picks along.
  StridedLayout layout;
  int64_t axis_stride;
  int64_t limit;
  int64_t* positions;
  FaultReport fault;
};

// out[ids[g]] += source[members[i]], for each i from starts[g] to starts[g + 1] - 1. The integers
// are unsigned here, so that an overflow wraps around.
struct AddIntegerGroups {
  const int64_t* ids;
  const int64_t* starts;
  const int64_t* members;
  Count groups;
  const uint64_t* source;
  uint64_t* out;
};

constexpr int64_t kCumSumBlock = 64;

// One pass of a cumulative sum down the middle axis of in [outer, length, inner], whose `blocks`
// blocks of kCumSumBlock elements are summed side by side. Integers are unsigned, so that they wrap
// around.
template <typename T>
struct CumSumBlocks {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;

  const T* in;
  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t blocks;
  bool from_end;
  // [outer, blocks, inner]. With no `out`, the pass writes each block's sum here. With `out`, it
  // reads the cumulative sums of those from here, unless there is only one block.
  Total* totals;
  T* out;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

void Run(Queue queue, const kernels::LocateIndices& k) {
  const auto locate = [=] LOCKSTEP_DEVICE(int64_t i) {
    const StridedLayout& layout = k.layout;
    int64_t position = i % layout.width * layout.first.column_stride;
    int64_t row = i / layout.width;
    for (int axis = 0; axis < layout.outer_axes; ++axis) {
      position += row % layout.outer_sizes[axis] * layout.first.outer_strides[axis];
      row /= layout.outer_sizes[axis];
    }
    const int64_t index = k.index[i];
    k.positions[i] = InRange(index, k.limit, k.fault) ? position + index * k.axis_stride : -1;
  };
  ParallelFor(queue, k.layout.rows * k.layout.width, locate, /*cost=*/16);
}

void Run(Queue queue, const kernels::AddIntegerGroups& k) {
  const auto add = [=] LOCKSTEP_DEVICE(int64_t group) {
    uint64_t sum = 0;
    for (int64_t i = k.starts[group]; i < k.starts[group + 1]; ++i) sum += k.source[k.members[i]];
    k.out[k.ids[group]] += sum;
  };
  ParallelFor(queue, k.groups, add, /*cost=*/4);
}

template <typename T>
void Run(Queue queue, const kernels::CumSumBlocks<T>& k) {
  using Total = kernels::CumSumBlocks<T>::Total;
  using kernels::kCumSumBlock;
  const auto sum_block = [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t block = i / k.inner % k.blocks;
    const int64_t column = i / k.inner / k.blocks * k.length * k.inner + i % k.inner;
    const int64_t begin = block * kCumSumBlock;
    const int64_t end = begin + kCumSumBlock < k.length ? begin + kCumSumBlock : k.length;
    Total total = k.out != nullptr && block > 0 ? k.totals[i - k.inner] : 0;
    for (int64_t step = begin; step < end; ++step) {
      const int64_t at = column + (k.from_end ? k.length - 1 - step : step) * k.inner;
      total += k.in[at];
      if (k.out != nullptr) k.out[at] = static_cast<T>(total);
    }
    if (k.out == nullptr) k.totals[i] = total;
  };
  ParallelFor(queue, k.outer * k.blocks * k.inner, sum_block, kCumSumBlock);
}

LOCKSTEP_EXPORT(kernels::LocateIndices);
LOCKSTEP_EXPORT(kernels::AddIntegerGroups);
LOCKSTEP_EXPORT_FLOATING(kernels::CumSumBlocks);
LOCKSTEP_EXPORT(kernels::CumSumBlocks<uint64_t>);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_INDEXING_INDEXING_KERNELS_H_
