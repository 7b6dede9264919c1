#include "ops/elementwise/formulas.h"

#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/operands.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

using kernels::FloatingFormula;
using kernels::IntegerFormula;

// The result is not on the tape.
Tensor ApplyToFloating(std::string_view op, FloatingFormula formula, const Tensor& a,
                       const Tensor& b) {
  const Tensor y = Tensor::Empty(ShapeOfResult(op, a, b), a.options());
  LaunchLike(y, [&]<typename T>() {
    return kernels::ApplyFormula<FloatingFormula, T>{formula, a.data<T>(), b.data<T>(), y.data<T>(),
                                                     LayOutOperands(y.shape(), a, b)};
  });
  return y;
}

}  // namespace

Tensor ApplyToIntegers(std::string_view op, IntegerFormula formula, const Tensor& a,
                       const Tensor& b) {
  const Tensor y = Tensor::Empty(ShapeOfResult(op, a, b), a.options());
  const char* const fault = formula == IntegerFormula::kRemainder
                                ? "Remainder: an integer was divided by zero"
                                : "FloorDivide: an integer was divided by zero";
  const auto launch = [&]<typename T>() {
    Launch(y.device(), kernels::ApplyFormula<IntegerFormula, T>{
                           formula, a.data<T>(), b.data<T>(), y.data<T>(),
                           LayOutOperands(y.shape(), a, b), ReportAs(fault, y.device())});
  };
  if (y.dtype() == DType::kInt32) {
    launch.operator()<int32_t>();
  } else {
    launch.operator()<int64_t>();
  }
  return y;
}

Tensor FloorDivide(const Tensor& a, const Tensor& b) {
  if (!IsFloating(a.dtype()))
    return ApplyToIntegers("FloorDivide", IntegerFormula::kFloorDivide, a, b);
  // Its result is a step function, whose gradient is zero wherever it has one.
  return ApplyToFloating("FloorDivide", FloatingFormula::kFloorDivide, a, b);
}

Tensor Remainder(const Tensor& a, const Tensor& b) {
  if (!IsFloating(a.dtype())) return ApplyToIntegers("Remainder", IntegerFormula::kRemainder, a, b);
  return Record(
      ApplyToFloating("Remainder", FloatingFormula::kRemainder, a, b),
      {{a, [shape = a.shape()](const Tensor& dy) { return SumToShape(dy, shape); }},
       {b, [a, b](const Tensor& dy) { return -SumToShape(dy * FloorDivide(a, b), b.shape()); }}});
}

Tensor Pow(const Tensor& base, const Tensor& exponent) {
  if (!IsFloating(base.dtype()))
    return ApplyToIntegers("Pow", IntegerFormula::kPow, base, exponent);
  const auto partial = [&](const Tensor& input, FloatingFormula slope) {
    return Partial{input, [=](const Tensor& dy) {
                     return SumToShape(dy * ApplyToFloating("Pow", slope, base, exponent),
                                       input.shape());
                   }};
  };
  return Record(ApplyToFloating("Pow", FloatingFormula::kPow, base, exponent),
                {partial(base, FloatingFormula::kPowSlopeByBase),
                 partial(exponent, FloatingFormula::kPowSlopeByExponent)});
}

Tensor Pow(const Tensor& base, Scalar exponent) {
  if (base.storage() != Storage::kDense && exponent.value() > 0)
    return internal::WithValues(base, Pow(internal::ValuesOf(base), exponent));
  if (!IsFloating(base.dtype()) && exponent.value() < 0) {
    throw BadInput("Pow: cannot raise ", base.Describe(), " to the negative power ",
                   exponent.value(), "; see Cast");
  }
  if (exponent.value() == 2) return Square(base);
  return Pow(base, exponent.AsTensor("Pow", base.options()));
}

}  // namespace lockstep
