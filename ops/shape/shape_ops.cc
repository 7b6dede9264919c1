#include "ops/shape/shape_ops.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"
#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/broadcast/strides.h"
#include "ops/pattern/structure.h"
#include "ops/shape/shape_kernels.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

Tensor CopyStrided(const Tensor& x, const Shape& shape, const std::vector<int64_t>& strides) {
  const Tensor result = Tensor::Empty(shape, x.options());
  LaunchCopy(x, [&]<typename T>() {
    return kernels::CopyStrided<T>{BitsOf<T>(x), BitsOf<T>(result),
                                   LayOut(shape, strides, strides)};
  });
  return result;
}

// Copies `length` positions of `axis`, between tensors that agree on every other axis.
void CopyRange(const Tensor& to, int64_t to_begin, const Tensor& from, int64_t from_begin, int axis,
               int64_t length) {
  const int64_t inner = to.shape().Product(axis + 1, to.rank());
  LaunchCopy(to, [&]<typename T>() {
    return kernels::CopyBlock<T>{.in = BitsOf<T>(from) + from_begin * inner,
                                 .in_width = from.size(axis) * inner,
                                 .out = BitsOf<T>(to) + to_begin * inner,
                                 .out_width = to.size(axis) * inner,
                                 .rows = to.shape().Product(0, axis),
                                 .width = length * inner};
  });
}

}  // namespace

Tensor Reshape(const Tensor& x, const Shape& shape) {
  RequireDense("Reshape", x);
  if (shape.elements() != x.elements()) {
    throw BadInput("Reshape: shapes ", x.shape(), " and ", shape, " differ in size");
  }
  return x.View(shape);
}

Tensor Reshape(const Tensor& x, std::vector<int64_t> sizes) {
  const auto negatives = std::ranges::count_if(sizes, [](int64_t size) { return size < 0; });
  if (negatives == 0) return Reshape(x, Shape(std::move(sizes)));
  const auto problem = [&, given = sizes](std::string_view why) {
    return BadInput("Reshape: cannot give ", x.shape(), " the shape [", absl::StrJoin(given, ", "),
                    "]: ", why);
  };
  const auto inferred = std::ranges::find(sizes, -1);
  if (negatives > 1 || inferred == sizes.end())
    throw problem("only one size may be negative, and it must be -1");
  *inferred = 1;
  const int64_t others = Shape(sizes).elements();
  if (others == 0) throw problem("beside a size of 0, -1 is ambiguous");
  if (x.elements() % others != 0) throw problem("no size in place of -1 fits");
  *inferred = x.elements() / others;
  return Reshape(x, Shape(std::move(sizes)));
}

Tensor Unsqueeze(const Tensor& x, int axis) {
  return Reshape(x, x.shape().Inserting(axis < 0 ? axis + x.rank() + 1 : axis, 1));
}

Tensor Permute(const Tensor& x, const std::vector<int>& order) {
  RequireDense("Permute", x);
  const std::vector<int64_t> contiguous = BroadcastStrides(x.shape(), x.shape());
  std::vector<int> inverse(x.rank(), -1);
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  for (const int given : order) {
    const int axis = x.shape().Axis("Permute", given);
    inverse[axis] = static_cast<int>(sizes.size());
    sizes.push_back(x.size(axis));
    strides.push_back(contiguous[axis]);
  }
  if (order.size() != inverse.size() || std::ranges::count(inverse, -1) > 0) {
    throw BadInput("Permute: [", absl::StrJoin(order, ", "), "] does not name each axis of ",
                   x.shape(), " once");
  }
  return Record(CopyStrided(x, Shape(sizes), strides),
                {{x, [inverse](const Tensor& dy) { return Permute(dy, inverse); }}});
}

Tensor Transpose(const Tensor& x, int first_axis, int second_axis) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[x.shape().Axis("Transpose", first_axis)],
            order[x.shape().Axis("Transpose", second_axis)]);
  if (x.storage() == Storage::kCsr) return order[0] == 0 ? x : TransposeCsr(x);
  return Permute(x, order);
}

Tensor BroadcastTo(const Tensor& x, const Shape& shape) {
  RequireDense("BroadcastTo", x);
  if (BroadcastShapes("BroadcastTo", x.shape(), shape) != shape) {
    throw BadInput("BroadcastTo: shape ", x.shape(), " is larger than ", shape);
  }
  return Record(CopyStrided(x, shape, BroadcastStrides(x.shape(), shape)),
                {{x, [old = x.shape()](const Tensor& dy) { return SumToShape(dy, old); }}});
}

Tensor Slice(const Tensor& x, int axis, int64_t begin, int64_t end) {
  axis = x.shape().Axis("Slice", axis);
  if (begin < 0 || end < begin || end > x.size(axis)) {
    throw BadInput("Slice: [", begin, ", ", end, ") is outside axis ", axis, " of ", x.shape());
  }
  if (x.storage() == Storage::kCsr && axis == 0) return SliceCsrRows(x, begin, end);
  RequireDense("Slice", x);
  const Tensor result = Tensor::Empty(x.shape().With(axis, end - begin), x.options());
  CopyRange(result, 0, x, begin, axis, end - begin);
  return Record(result, {{x, [=, old = x.shape()](const Tensor& dy) {
                            const Tensor dx = Tensor::Zeros(old, dy.options());
                            CopyRange(dx, begin, dy, 0, axis, end - begin);
                            return dx;
                          }}});
}

std::vector<Tensor> Split(const Tensor& x, int64_t size, int axis) {
  const int64_t length = x.size(x.shape().Axis("Split", axis));
  if (size <= 0)
    throw BadInput("Split: cannot cut axis ", axis, " of ", x.shape(), " into parts of size ",
                   size);
  std::vector<int64_t> sizes(length / size, size);
  if (length % size != 0 || length == 0) sizes.push_back(length % size);
  return Split(x, sizes, axis);
}

std::vector<Tensor> Split(const Tensor& x, const std::vector<int64_t>& sizes, int axis) {
  RequireDense("Split", x);
  axis = x.shape().Axis("Split", axis);
  std::vector<Tensor> parts;
  int64_t done = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > x.size(axis) - done) break;
    parts.push_back(Slice(x.Detach(), axis, done, done + size));
    done += size;
  }
  if (parts.size() != sizes.size() || done != x.size(axis)) {
    throw BadInput("Split: cannot cut axis ", axis, " of ", x.shape(), " into parts of sizes [",
                   absl::StrJoin(sizes, ", "), "]");
  }
  // One backward for all parts, where a Slice for each would fill a gradient of x's size for each.
  Record(parts, {x}, [=, shape = x.shape(), options = x.options()](std::vector<Tensor> gradients) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (!gradients[i].defined())
        gradients[i] = Tensor::Zeros(shape.With(axis, sizes[i]), options);
    }
    return std::vector{Concatenate(gradients, axis)};
  });
  return parts;
}

Tensor Concatenate(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) throw BadInput("Concatenate: needs at least one tensor");
  const Tensor& first = parts.front();
  axis = first.shape().Axis("Concatenate", axis);
  int64_t length = 0;
  for (const Tensor& part : parts) {
    RequireDense("Concatenate", part);
    RequireAlike("Concatenate", first, part);
    if (part.rank() != first.rank() || part.shape().Without(axis) != first.shape().Without(axis)) {
      throw BadInput("Concatenate: shapes ", first.shape(), " and ", part.shape(),
                     " differ outside axis ", axis);
    }
    length += part.size(axis);
  }

  const Tensor result = Tensor::Empty(first.shape().With(axis, length), first.options());
  std::vector<Partial> partials;
  int64_t begin = 0;
  for (const Tensor& part : parts) {
    const int64_t end = begin + part.size(axis);
    CopyRange(result, begin, part, 0, axis, end - begin);
    partials.push_back({part, [=](const Tensor& dy) { return Slice(dy, axis, begin, end); }});
    begin = end;
  }
  return Record(result, std::move(partials));
}

Tensor Stack(const std::vector<Tensor>& parts, int axis) {
  std::vector<Tensor> layers;
  layers.reserve(parts.size());
  for (const Tensor& part : parts) layers.push_back(Unsqueeze(part, axis));
  return Concatenate(layers, axis);
}

std::vector<Tensor> Unstack(const Tensor& x) {
  RequireDense("Unstack", x);
  const Shape row = x.shape().Without(x.shape().Axis("Unstack", 0));
  std::vector<Tensor> rows(x.size(0));
  const Tensor values = x.Detach();
  for (int64_t i = 0; i < x.size(0); ++i) rows[i] = values.View(row, i * row.elements());
  Record(rows, {x}, [row, options = x.options()](const std::vector<Tensor>& gradients) {
    const Tensor dx = Tensor::Zeros(row.Inserting(0, std::ssize(gradients)), options);
    for (int64_t i = 0; i < dx.size(0); ++i) {
      if (gradients[i].defined()) dx.View(row, i * row.elements()).CopyFrom(gradients[i]);
    }
    return std::vector{dx};
  });
  return rows;
}

Tensor Cast(const Tensor& x, DType dtype) {
  if (x.storage() != Storage::kDense && IsFloating(dtype))
    return internal::WithValues(x, Cast(internal::ValuesOf(x), dtype));
  RequireDense("Cast", x);
  if (!IsFloating(dtype)) return Converted(x, dtype);
  return Record(Converted(x, dtype),
                {{x, [old = x.dtype()](const Tensor& dy) { return Converted(dy, old); }}});
}

}  // namespace lockstep
