#include "ops/elementwise/elementwise.h"

#include <functional>

#include <string_view>
#include <type_traits>

#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/broadcast/strides.h"
#include "ops/elementwise/csr_elementwise.h"
#include "ops/elementwise/elementwise_kernels.h"
#include "ops/pattern/structure.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

template <typename Functor>
Tensor ApplyUnary(std::string_view op, const Tensor& x) {
  if (x.storage() == Storage::kCsr && Functor::Value(0.0) == 0)
    return internal::WithValues(x, ApplyUnary<Functor>(op, internal::ValuesOf(x)));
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

// Only where the functor leaves its first operand as it is against a zero. A plain copy is faster
// than any arithmetic, because it need not read the memory that it overwrites.
template <typename Functor>
Tensor CopyAndPatch(const Tensor& dense, const Tensor& csr) {
  const Tensor y = dense.Detach().Clone();
  const internal::TensorState& stored = csr.state();
  LaunchLike(y, [&]<typename T>() {
    return kernels::PatchEntries<Functor, T>{stored.csr->offsets.data<int64_t>(),
                                             IndicesOf(stored.csr->columns),
                                             stored.values.data<T>(),
                                             stored.values.elements(),
                                             y.data<T>(),
                                             y.size(0),
                                             y.size(1)};
  });
  return Record(y, {{dense, std::identity()}, {csr, [csr](const Tensor& dy) {
                                                 return Functor::SlopeB(0.0, 0.0) *
                                                        Pick(dy, PositionsOf(csr));
                                               }}});
}

bool IsDenseAndCsrAlike(const Tensor& dense, const Tensor& csr) {
  return dense.storage() == Storage::kDense && csr.storage() == Storage::kCsr &&
         dense.shape() == csr.shape() && dense.options() == csr.options();
}

template <typename Functor>
Tensor ApplyBinary(std::string_view op, DenseBinary self, const Tensor& a, const Tensor& b) {
  constexpr bool kIsSum = std::is_same_v<Functor, functor::Add>;
  if constexpr (kIsSum || std::is_same_v<Functor, functor::Subtract>) {
    if (IsDenseAndCsrAlike(a, b)) return CopyAndPatch<Functor>(a, b);
    if (kIsSum && IsDenseAndCsrAlike(b, a)) return CopyAndPatch<Functor>(b, a);
  }
  if (a.storage() == Storage::kCsr || b.storage() == Storage::kCsr) {
    if (std::is_same_v<Functor, functor::Divide> && b.storage() == Storage::kCsr) {
      throw BadInput(op, ": a CSR divisor would divide by its implicit zeros; see ToDense");
    }
    constexpr bool kIsProduct = std::is_same_v<Functor, functor::Multiply>;
    const ZeroRules zeros{.both = Functor::Value(0.0, 0.0) == 0,
                          .first = kIsProduct || std::is_same_v<Functor, functor::Divide>,
                          .second = kIsProduct};
    return ApplyWithCsr(op, self, zeros, a, b);
  }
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
#define LOCKSTEP_DEFINE_BINARY(Name)                      \
  Tensor Name(const Tensor& a, const Tensor& b) {         \
    return ApplyBinary<functor::Name>(#Name, Name, a, b); \
  }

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
