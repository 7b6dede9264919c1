// Maths functions for kernels. V is float, double or a CPU's SIMD Pack, so one formula serves them
// all. V also has + - * / and comparisons, which, like Sqrt, give the same bits on every target.

#ifndef LOCKSTEP_OPS_PRIMITIVES_MATH_H_
#define LOCKSTEP_OPS_PRIMITIVES_MATH_H_

#include <cmath>
#include <type_traits>

#include "ops/primitives/arguments.h"

namespace lockstep::math {

#define LOCKSTEP_LANE_FUNCTION(Name, scalar)     \
  template <typename V>                          \
  LOCKSTEP_INLINE V Name(V x) {                  \
    if constexpr (std::is_floating_point_v<V>) { \
      return scalar(x);                          \
    } else {                                     \
      return x.Name();                           \
    }                                            \
  }

LOCKSTEP_LANE_FUNCTION(Abs, std::fabs)
LOCKSTEP_LANE_FUNCTION(Sqrt, std::sqrt)
LOCKSTEP_LANE_FUNCTION(Exp, std::exp)
LOCKSTEP_LANE_FUNCTION(Log, std::log)
// Log1p is meant only for x from 0 to 1.
LOCKSTEP_LANE_FUNCTION(Log1p, std::log1p)
LOCKSTEP_LANE_FUNCTION(Tanh, std::tanh)

#undef LOCKSTEP_LANE_FUNCTION

template <typename V>
LOCKSTEP_INLINE V Sigmoid(V x) {
  if constexpr (std::is_floating_point_v<V>) {
    return 1 / (1 + std::exp(-x));
  } else {
    return x.Sigmoid();
  }
}

// `condition ? yes : no`, for a scalar or for each lane of a SIMD Pack.
template <typename Condition, typename V>
LOCKSTEP_INLINE V Select(Condition condition, V yes, V no) {
  if constexpr (std::is_arithmetic_v<V>) {
    return condition ? yes : no;
  } else {
    return V::Select(condition, yes, no);
  }
}

// Max and Min return NaN if either operand is NaN.
template <typename V>
LOCKSTEP_INLINE V Max(V a, V b) {
  return Select(a > b, a, Select(a == a, b, a));  // NOLINT(misc-redundant-expression)
}

template <typename V>
LOCKSTEP_INLINE V Min(V a, V b) {
  return Select(a < b, a, Select(a == a, b, a));  // NOLINT(misc-redundant-expression)
}

// Plus, Larger and Smaller are the `combine` functions of a sum, a maximum and a minimum.
struct Plus {
  template <typename V>
  LOCKSTEP_INLINE V operator()(V a, V b) const {
    return a + b;
  }
};

struct Larger {
  template <typename V>
  LOCKSTEP_INLINE V operator()(V a, V b) const {
    return Max(a, b);
  }
};

struct Smaller {
  template <typename V>
  LOCKSTEP_INLINE V operator()(V a, V b) const {
    return Min(a, b);
  }
};

}  // namespace lockstep::math

#endif  // LOCKSTEP_OPS_PRIMITIVES_MATH_H_
