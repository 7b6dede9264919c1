#include "ops/broadcast/strides.h"

#include <algorithm>
#include <utility>

#include "ops/base/error.h"

namespace lockstep {

static_assert(StridedLayout::kMaxOuterAxes + 1 == Shape::kMaxRank);

Shape BroadcastShapes(std::string_view op, const Shape& a, const Shape& b) {
  std::vector<int64_t> sizes(std::max(a.rank(), b.rank()));
  for (int back = 1; std::cmp_less_equal(back, sizes.size()); ++back) {
    const int64_t in_a = back <= a.rank() ? a[-back] : 1;
    const int64_t in_b = back <= b.rank() ? b[-back] : 1;
    if (in_a != in_b && in_a != 1 && in_b != 1) {
      throw BadInput(op, ": shapes ", a, " and ", b, " do not broadcast");
    }
    sizes[sizes.size() - back] = in_a == 1 ? in_b : in_a;
  }
  return Shape(std::move(sizes));
}

std::vector<int64_t> BroadcastStrides(const Shape& operand, const Shape& result) {
  std::vector<int64_t> strides(result.rank());
  int64_t stride = 1;
  for (int back = 1; back <= operand.rank(); ++back) {
    strides[result.rank() - back] = operand[-back] == 1 ? 0 : stride;
    stride *= operand[-back];
  }
  return strides;
}

StridedLayout LayOut(const Shape& result, const std::vector<int64_t>& first_strides,
                     const std::vector<int64_t>& second_strides) {
  struct Axis {
    int64_t size, first_stride, second_stride;
  };
  std::vector<Axis> axes;  // Innermost first.
  for (int i = result.rank() - 1; i >= 0; --i) {
    if (result[i] == 1) continue;
    if (!axes.empty() && first_strides[i] == axes.back().first_stride * axes.back().size &&
        second_strides[i] == axes.back().second_stride * axes.back().size) {
      axes.back().size *= result[i];
    } else {
      axes.push_back({result[i], first_strides[i], second_strides[i]});
    }
  }

  StridedLayout layout;
  if (axes.empty()) return layout;
  layout.width = axes[0].size;
  layout.first.column_stride = axes[0].first_stride;
  layout.second.column_stride = axes[0].second_stride;
  layout.outer_axes = static_cast<int>(axes.size()) - 1;
  for (int i = 0; i < layout.outer_axes; ++i) {
    layout.rows *= axes[i + 1].size;
    layout.outer_sizes[i] = axes[i + 1].size;
    layout.first.outer_strides[i] = axes[i + 1].first_stride;
    layout.second.outer_strides[i] = axes[i + 1].second_stride;
  }
  return layout;
}

}  // namespace lockstep
