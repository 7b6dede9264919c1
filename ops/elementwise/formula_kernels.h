// Binary operators that have no SIMD form: all those on integers, and powers and floor division of
// floating numbers. The formula is chosen at run time, so that each type compiles one kernel.

#ifndef LOCKSTEP_OPS_ELEMENTWISE_FORMULA_KERNELS_H_
#define LOCKSTEP_OPS_ELEMENTWISE_FORMULA_KERNELS_H_

#include <cmath>
#include <cstdint>

#include "ops/device/fault.h"
#include "ops/primitives/strided_layout.h"

namespace lockstep::kernels {

enum class IntegerFormula : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kFloorDivide,
  kRemainder,
  kPow,
  kMaximum,
  kMinimum,
  kEqual,
  kNotEqual,
  kGreater,
  kGreaterOrEqual,
  kLess,
  kLessOrEqual,
};

enum class FloatingFormula : uint8_t {
  kFloorDivide,
  kRemainder,
  kPow,
  kPowSlopeByBase,
  kPowSlopeByExponent,
};

// y = formula(a, b). An integer division by zero gives 0, and raises `fault`.
template <typename Formula, typename T>
struct ApplyFormula {
  Formula formula;
  const T* a;
  const T* b;
  T* y;
  StridedLayout layout;
  FaultReport fault;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

using kernels::FloatingFormula;
using kernels::IntegerFormula;

template <typename T>
struct Division {
  T quotient;
  T remainder;
};

// Python's divmod: the quotient is rounded down, and the remainder has the divisor's sign.
LOCKSTEP_DEVICE inline Division<int64_t> DivideIntegers(int64_t a, int64_t b, FaultReport fault) {
  if (b == 0) {
    if (Claim(&fault.word->raised)) {
      fault.word->subject = fault.subject;
      fault.word->limit = -1;
    }
    return {0, 0};
  }
  // A processor traps when it divides the lowest integer by -1.
  if (b == -1) return {static_cast<int64_t>(0 - static_cast<uint64_t>(a)), 0};
  const int64_t remainder = a % b;
  if (remainder != 0 && (remainder < 0) != (b < 0)) return {a / b - 1, remainder + b};
  return {a / b, remainder};
}

// Floor division and remainder of floating numbers. floor(a / b) would be one too large where a / b
// rounds up to a whole number, so the quotient comes from the remainder, which is exact.
template <typename T>
LOCKSTEP_DEVICE Division<T> DivideFloating(T a, T b) {
  const T remainder = std::fmod(a, b);
  if (b == 0) return {a / b, remainder};
  const T quotient = std::round((a - remainder) / b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) return {quotient - 1, remainder + b};
  return {quotient, remainder};
}

// A negative exponent gives the power rounded toward zero, as in PyTorch.
LOCKSTEP_DEVICE inline int64_t PowerOfIntegers(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t power = 1;
  auto square = static_cast<uint64_t>(base);
  for (int64_t bits = exponent < 0 ? exponent & 1 : exponent; bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) power *= square;
    square *= square;
  }
  return static_cast<int64_t>(power);
}

LOCKSTEP_DEVICE inline int64_t Evaluate(IntegerFormula formula, int64_t a, int64_t b,
                                        FaultReport fault) {
  // Unsigned, so that an overflow wraps around.
  const auto unsigned_a = static_cast<uint64_t>(a);
  const auto unsigned_b = static_cast<uint64_t>(b);
  switch (formula) {
    case IntegerFormula::kAdd:
      return static_cast<int64_t>(unsigned_a + unsigned_b);
    case IntegerFormula::kSubtract:
      return static_cast<int64_t>(unsigned_a - unsigned_b);
    case IntegerFormula::kMultiply:
      return static_cast<int64_t>(unsigned_a * unsigned_b);
    case IntegerFormula::kFloorDivide:
      return DivideIntegers(a, b, fault).quotient;
    case IntegerFormula::kRemainder:
      return DivideIntegers(a, b, fault).remainder;
    case IntegerFormula::kPow:
      return PowerOfIntegers(a, b);
    case IntegerFormula::kMaximum:
      return a > b ? a : b;
    case IntegerFormula::kMinimum:
      return a < b ? a : b;
    case IntegerFormula::kEqual:
      return a == b ? 1 : 0;
    case IntegerFormula::kNotEqual:
      return a != b ? 1 : 0;
    case IntegerFormula::kGreater:
      return a > b ? 1 : 0;
    case IntegerFormula::kGreaterOrEqual:
      return a >= b ? 1 : 0;
    case IntegerFormula::kLess:
      return a < b ? 1 : 0;
    case IntegerFormula::kLessOrEqual:
      return a <= b ? 1 : 0;
  }
  return 0;
}

template <typename T>
LOCKSTEP_DEVICE T Evaluate(FloatingFormula formula, T a, T b, FaultReport /*fault*/) {
  switch (formula) {
    case FloatingFormula::kFloorDivide:
      return DivideFloating(a, b).quotient;
    case FloatingFormula::kRemainder:
      return DivideFloating(a, b).remainder;
    case FloatingFormula::kPow:
      return std::pow(a, b);
    // At a base of 0 these two would be 0 times infinity, and PyTorch makes them 0.
    case FloatingFormula::kPowSlopeByBase:
      return b == 0 ? 0 : b * std::pow(a, b - 1);
    case FloatingFormula::kPowSlopeByExponent:
      return a == 0 && b >= 0 ? 0 : std::pow(a, b) * math::Log(a);
  }
  return 0;
}

template <typename Formula, typename T>
void Run(Queue queue, const kernels::ApplyFormula<Formula, T>& k) {
  const auto apply = [=] LOCKSTEP_DEVICE(int64_t row, auto place) {
    const ScalarTile<T> tile{place.column};
    const T a = k.layout.Load(k.layout.first, k.a, row, tile);
    const T b = k.layout.Load(k.layout.second, k.b, row, tile);
    tile.Store(k.y + row * k.layout.width, static_cast<T>(Evaluate(k.formula, a, b, k.fault)));
  };
  // A tile of doubles is one column wide on every target.
  ForEachTile<double>(queue, k.layout.rows, k.layout.width, apply, /*cost=*/8);
}

LOCKSTEP_EXPORT(kernels::ApplyFormula<IntegerFormula, int32_t>);
LOCKSTEP_EXPORT(kernels::ApplyFormula<IntegerFormula, int64_t>);
LOCKSTEP_EXPORT(kernels::ApplyFormula<FloatingFormula, float>);
LOCKSTEP_EXPORT(kernels::ApplyFormula<FloatingFormula, double>);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_ELEMENTWISE_FORMULA_KERNELS_H_
