#include "ops/elementwise/elementwise.h"

#include <functional>
#include <optional>
#include <string_view>
#include <type_traits>

#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/elementwise/elementwise_kernels.h"
#include "ops/elementwise/formulas.h"
#include "ops/elementwise/operands.h"
#include "ops/elementwise/sparse_elementwise.h"
#include "ops/pattern/structure.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

// What a binary functor does to integers, if it takes them.
template <typename Functor>
constexpr std::optional<kernels::IntegerFormula> kOnIntegers = std::nullopt;

#define LOCKSTEP_TAKES_INTEGERS(Name)                                           \
  template <>                                                                   \
  constexpr std::optional<kernels::IntegerFormula> kOnIntegers<functor::Name> = \
      kernels::IntegerFormula::k##Name;

LOCKSTEP_TAKES_INTEGERS(Add)
LOCKSTEP_TAKES_INTEGERS(Subtract)
LOCKSTEP_TAKES_INTEGERS(Multiply)
LOCKSTEP_TAKES_INTEGERS(Maximum)
LOCKSTEP_TAKES_INTEGERS(Minimum)
LOCKSTEP_COMPARISON_FUNCTORS(LOCKSTEP_TAKES_INTEGERS)

template <typename Functor>
Tensor ApplyUnary(std::string_view op, const Tensor& x) {
  if (x.storage() != Storage::kDense && Functor::Value(0.0) == 0)
    return internal::WithValues(x, ApplyUnary<Functor>(op, internal::ValuesOf(x)));
  if (!IsFloating(x.dtype())) {
    if (std::is_same_v<Functor, functor::Negate>) return 0 - x;
    if (std::is_same_v<Functor, functor::Abs>) return Maximum(x, 0 - x);
    if (std::is_same_v<Functor, functor::Square>) return x * x;
  }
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

// Functor(dense, csr), for a functor with Functor(x, 0) = x: copies `dense`, and redoes the stored
// entries. A copy is faster than any arithmetic, because it need not read what it overwrites.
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

// For operands of which one or both are sparse. `self` is the operator, for use on dense tensors.
template <typename Functor>
Tensor ApplyToSparse(std::string_view op, DenseBinary self, const Tensor& a, const Tensor& b) {
  constexpr bool kIsSum = std::is_same_v<Functor, functor::Add>;
  if constexpr (kIsSum || std::is_same_v<Functor, functor::Subtract>) {
    if (IsDenseAndCsrAlike(a, b)) return CopyAndPatch<Functor>(a, b);
    if (kIsSum && IsDenseAndCsrAlike(b, a)) return CopyAndPatch<Functor>(b, a);
  }
  constexpr bool kIsProduct = std::is_same_v<Functor, functor::Multiply>;
  constexpr bool kIsQuotient = std::is_same_v<Functor, functor::Divide>;
  if (kIsQuotient && b.storage() != Storage::kDense) {
    throw BadInput(op, ": the divisor ", b.Describe(),
                   " would divide by its implicit zeros; see ToDense");
  }
  const ZeroRules zeros{.both = Functor::Value(0.0, 0.0) == 0,
                        .first = kIsProduct || kIsQuotient,
                        .second = kIsProduct};
  if (!zeros.both && a.storage() == b.storage()) {
    throw BadInput(
        op, ": two implicit zeros do not give zero, so one operand must be dense; see ToDense");
  }
  const bool has_csr = a.storage() == Storage::kCsr || b.storage() == Storage::kCsr;
  if (has_csr && (a.storage() == Storage::kRowSparse || b.storage() == Storage::kRowSparse)) {
    throw BadInput(op, ": cannot mix CSR and row-sparse operands, ", a.Describe(), " and ",
                   b.Describe(), "; convert one with ToCsr, ToRowSparse or ToDense");
  }
  return (has_csr ? ApplyWithCsr : ApplyWithRowSparse)(op, self, zeros, a, b);
}

template <typename Functor>
Tensor ApplyBinary(std::string_view op, DenseBinary self, const Tensor& a, const Tensor& b) {
  if (a.storage() != Storage::kDense || b.storage() != Storage::kDense)
    return ApplyToSparse<Functor>(op, self, a, b);
  if (!IsFloating(a.dtype())) {
    if constexpr (kOnIntegers<Functor>.has_value())
      return ApplyToIntegers(op, *kOnIntegers<Functor>, a, b);
    if (std::is_same_v<Functor, functor::Divide>)
      throw BadInput(op, ": needs float32 or float64, not ", a.Describe(),
                     "; see FloorDivide and Cast");
  }
  RequireFloating(op, a);
  const Tensor y = Tensor::Empty(ShapeOfResult(op, a, b), a.options());
  const StridedLayout layout = LayOutOperands(y.shape(), a, b);
  LaunchLike(y, [&]<typename T>() {
    return kernels::Binary<Functor, T>{a.data<T>(), b.data<T>(), y.data<T>(), layout};
  });
  // A comparison has no slopes, and no gradient.
  if constexpr (requires { Functor::SlopeA(0.0, 0.0); }) {
    Record(y, {BinaryPartial<Functor>(a, b, layout, /*by_a=*/true),
               BinaryPartial<Functor>(a, b, layout, /*by_a=*/false)});
  }
  return y;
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
LOCKSTEP_COMPARISON_FUNCTORS(LOCKSTEP_DEFINE_BINARY)

Tensor LeakyRelu(const Tensor& x, double negative_slope) {
  const Tensor positive = Relu(x);
  return positive + negative_slope * (x - positive);
}

}  // namespace lockstep
