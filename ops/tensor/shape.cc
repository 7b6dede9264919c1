#include "ops/tensor/shape.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"
#include "ops/base/error.h"

namespace lockstep {

Shape::Shape(std::vector<int64_t> sizes) : sizes_(std::move(sizes)) {
  if (rank() > kMaxRank) throw BadInput("a shape has at most ", kMaxRank, " axes, not ", rank());
  int64_t product = 1;
  for (const int64_t size : sizes_) {
    if (size < 0) throw BadInput("shape ", *this, " has a negative size");
    if (__builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product)) {
      throw BadInput("shape ", *this, " has more than 2^63 elements");
    }
  }
}

int64_t Shape::Product(int first, int last) const {
  return std::accumulate(sizes_.begin() + first, sizes_.begin() + last, int64_t{1},
                         std::multiplies<>());
}

int Shape::Axis(std::string_view op, int axis) const {
  if (axis < -rank() || axis >= rank())
    throw BadInput(op, ": shape ", *this, " has no axis ", axis);
  return axis < 0 ? axis + rank() : axis;
}

Shape Shape::With(int axis, int64_t size) const {
  std::vector<int64_t> sizes = sizes_;
  sizes[Axis("Shape", axis)] = size;
  return Shape(std::move(sizes));
}

Shape Shape::Without(int axis) const {
  std::vector<int64_t> sizes = sizes_;
  sizes.erase(sizes.begin() + Axis("Shape", axis));
  return Shape(std::move(sizes));
}

Shape Shape::Inserting(int axis, int64_t size) const {
  if (axis < 0 || axis > rank()) throw BadInput("shape ", *this, " cannot gain an axis ", axis);
  std::vector<int64_t> sizes = sizes_;
  sizes.insert(sizes.begin() + axis, size);
  return Shape(std::move(sizes));
}

std::string Shape::ToString() const { return absl::StrCat("[", absl::StrJoin(sizes_, ", "), "]"); }

}  // namespace lockstep
