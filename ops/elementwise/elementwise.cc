#include "ops/elementwise/elementwise.h"

#include <string_view>
#include <type_traits>

#include "ops/elementwise/elementwise_kernels.h"
#include "ops/engine/launch.h"
#include "ops/engine/tape.h"
#include "ops/reduce/fold.h"
#include "ops/shape/strides.h"

namespace lockstep {
namespace {

template <typename Functor>
Tensor ApplyUnary(std::string_view op, const Tensor& x) {
  RequireFloating(op, x);
  const Tensor y = Tensor::Empty(x.shape(), x.options());
  LaunchLike(x, [&]<typename T>() {
    return kernels::Unary<Functor, T>{x.data<T>(), y.data<T>(), x.elements()};
  });
  const auto gradient = [x, y](const Tensor& dy) {
    const Tensor dx = Tensor::Empty(x.shape(), x.options());
    LaunchLike(x, [&]<typename T>() {
      return kernels::UnaryGradient<Functor, T>{x.data<T>(), y.data<T>(), dy.data<T>(),
                                                dx.data<T>(), x.elements()};
    });
    return dx;
  };
  return Record(y, {{x, gradient}});
}

template <typename Functor>
Partial BinaryPartial(const Tensor& a, const Tensor& b, const StridedLayout& layout, bool by_a) {
  const Tensor& input = by_a ? a : b;
  // Addition is common, and needs neither a kernel nor its operands kept.
  if constexpr (std::is_same_v<Functor, functor::Add>) {
    return {input, [shape = input.shape()](const Tensor& dy) { return SumToShape(dy, shape); }};
  }
  return {input, [=](const Tensor& dy) {
            const Tensor out = Tensor::Empty(dy.shape(), dy.options());
            LaunchLike(dy, [&]<typename T>() {
              return kernels::BinaryGradient<Functor, T>{a.data<T>(),   b.data<T>(), dy.data<T>(),
                                                         out.data<T>(), layout,      by_a};
            });
            return SumToShape(out, input.shape());
          }};
}

template <typename Functor>
Tensor ApplyBinary(std::string_view op, const Tensor& a, const Tensor& b) {
  RequireFloating(op, a);
  RequireFloating(op, b);
  RequireAlike(op, a, b);
  const Shape shape = BroadcastShapes(op, a.shape(), b.shape());
  const StridedLayout layout =
      LayOut(shape, BroadcastStrides(a.shape(), shape), BroadcastStrides(b.shape(), shape));
  const Tensor y = Tensor::Empty(shape, a.options());
  LaunchLike(y, [&]<typename T>() {
    return kernels::Binary<Functor, T>{a.data<T>(), b.data<T>(), y.data<T>(), layout};
  });
  return Record(y, {BinaryPartial<Functor>(a, b, layout, /*by_a=*/true),
                    BinaryPartial<Functor>(a, b, layout, /*by_a=*/false)});
}

}  // namespace

#define LOCKSTEP_DEFINE_UNARY(Name) \
  Tensor Name(const Tensor& x) { return ApplyUnary<functor::Name>(#Name, x); }
#define LOCKSTEP_DEFINE_BINARY(Name) \
  Tensor Name(const Tensor& a, const Tensor& b) { return ApplyBinary<functor::Name>(#Name, a, b); }

LOCKSTEP_UNARY_FUNCTORS(LOCKSTEP_DEFINE_UNARY)
LOCKSTEP_BINARY_FUNCTORS(LOCKSTEP_DEFINE_BINARY)

Tensor LeakyRelu(const Tensor& x, double negative_slope) {
  const Tensor positive = Relu(x);
  return positive + negative_slope * (x - positive);
}

Tensor Clamp(const Tensor& x, double low, double high) {
  return Minimum(Maximum(x, ScalarLike(x, low)), ScalarLike(x, high));
}

}  // namespace lockstep
