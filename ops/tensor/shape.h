#ifndef LOCKSTEP_OPS_TENSOR_SHAPE_H_
#define LOCKSTEP_OPS_TENSOR_SHAPE_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace [[gnu::visibility("default")]] lockstep {

// The sizes of a tensor's axes, outermost first. A scalar has no axes.
class Shape {
 public:
  static constexpr int kMaxRank = 8;

  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::vector<int64_t>(sizes)) {}
  explicit Shape(std::vector<int64_t> sizes);

  int rank() const { return static_cast<int>(sizes_.size()); }
  const std::vector<int64_t>& sizes() const { return sizes_; }
  // The size of an axis. A negative axis counts from the end, here and in every operator.
  int64_t operator[](int axis) const { return sizes_[Axis("Shape", axis)]; }

  int64_t elements() const { return Product(0, rank()); }
  // The product of the sizes of axes [first, last).
  int64_t Product(int first, int last) const;

  // Turns a possibly negative `axis` into an index from 0. Throws an Error that names `op` if there
  // is no such axis.
  int Axis(std::string_view op, int axis) const;
  Shape With(int axis, int64_t size) const;
  Shape Without(int axis) const;
  // This shape with a new axis of `size` at position `axis`, which is from 0 to rank().
  Shape Inserting(int axis, int64_t size) const;

  bool operator==(const Shape&) const = default;
  std::string ToString() const;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Shape& shape) {
    sink.Append(shape.ToString());
  }

 private:
  std::vector<int64_t> sizes_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_TENSOR_SHAPE_H_
