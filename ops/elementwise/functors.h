// An elementwise operator is one functor, which serves every device and floating type. To add one,
// write it here, name it in a list at the end, and declare it in elementwise.h.
//
// Unary: Value(x), and Slope(x, y) where y is the value.
// Binary: Value(a, b), and the slopes by each operand, SlopeA(a, b) and SlopeB(a, b).
// Comparison: Value(a, b) alone, since it has no gradient.

#ifndef LOCKSTEP_OPS_ELEMENTWISE_FUNCTORS_H_
#define LOCKSTEP_OPS_ELEMENTWISE_FUNCTORS_H_

#include <cmath>
#include <type_traits>

#include "ops/primitives/math.h"

namespace lockstep::functor {

using math::Select;

#define LOCKSTEP_FORMULA \
  template <typename V>  \
  LOCKSTEP_INLINE static V

// clang-format off
struct Negate {
  LOCKSTEP_FORMULA Value(V x) { return -x; }
  LOCKSTEP_FORMULA Slope(V /*x*/, V /*y*/) { return V(-1); }
};

struct Abs {
  LOCKSTEP_FORMULA Value(V x) { return math::Abs(x); }
  LOCKSTEP_FORMULA Slope(V x, V /*y*/) { return Select(x > 0, V(1), Select(x < 0, V(-1), V(0))); }
};

struct Square {
  LOCKSTEP_FORMULA Value(V x) { return x * x; }
  LOCKSTEP_FORMULA Slope(V x, V /*y*/) { return 2 * x; }
};

struct Sqrt {
  LOCKSTEP_FORMULA Value(V x) { return math::Sqrt(x); }
  LOCKSTEP_FORMULA Slope(V /*x*/, V y) { return V(0.5) / y; }
};

struct Exp {
  LOCKSTEP_FORMULA Value(V x) { return math::Exp(x); }
  LOCKSTEP_FORMULA Slope(V /*x*/, V y) { return y; }
};

struct Log {
  LOCKSTEP_FORMULA Value(V x) { return math::Log(x); }
  LOCKSTEP_FORMULA Slope(V x, V /*y*/) { return 1 / x; }
};

struct Relu {
  LOCKSTEP_FORMULA Value(V x) { return Select(x < 0, V(0), x); }
  LOCKSTEP_FORMULA Slope(V /*x*/, V y) { return Select(y > 0, V(1), V(0)); }
};

struct Sigmoid {
  LOCKSTEP_FORMULA Value(V x) { return math::Sigmoid(x); }
  LOCKSTEP_FORMULA Slope(V /*x*/, V y) { return y * (1 - y); }
};

struct Tanh {
  LOCKSTEP_FORMULA Value(V x) { return math::Tanh(x); }
  LOCKSTEP_FORMULA Slope(V /*x*/, V y) { return 1 - y * y; }
};

struct Softplus {
  LOCKSTEP_FORMULA Value(V x) { return Relu::Value(x) + math::Log1p(math::Exp(-math::Abs(x))); }
  LOCKSTEP_FORMULA Slope(V x, V /*y*/) { return Sigmoid::Value(x); }
};

struct Silu {
  LOCKSTEP_FORMULA Value(V x) { return x * Sigmoid::Value(x); }
  LOCKSTEP_FORMULA Slope(V x, V y) { return y + Sigmoid::Value(x) * (1 - y); }
};

// The tanh form, written with (1 + tanh(u)) / 2 = sigmoid(2u).
struct Gelu {
  static constexpr double kScale = 1.5957691216057308;  // 2 sqrt(2 / pi)
  static constexpr double kCubic = 0.044715;

  LOCKSTEP_FORMULA Gate(V x) { return Sigmoid::Value(V(kScale) * x * (1 + V(kCubic) * x * x)); }
  LOCKSTEP_FORMULA Value(V x) { return x * Gate(x); }
  LOCKSTEP_FORMULA Slope(V x, V y) {
    const V gate = Gate(x);
    return gate + y * (1 - gate) * V(kScale) * (1 + V(3 * kCubic) * x * x);
  }
};

// x times the standard normal distribution's share below x.
struct ExactGelu {
  static constexpr double kPeakOfDensity = 0.3989422804014327;  // 1 / sqrt(2 pi)
  static constexpr double kRootOfHalf = 0.7071067811865476;

  LOCKSTEP_FORMULA Bell(V x) { return math::Exp(V(-0.5) * x * x); }
  LOCKSTEP_FORMULA ShareBelow(V x) {
    if constexpr (std::is_floating_point_v<V>) {
      return V(0.5) * std::erfc(V(-kRootOfHalf) * x);
    } else {
      // Highway has no erf. Abramowitz and Stegun's formula 7.1.26 is within 1.5e-7 of it.
      const V t = 1 / (1 + V(0.3275911 * kRootOfHalf) * math::Abs(x));
      const V series = 0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)));
      const V tail = V(0.5) * t * series * Bell(x);
      return Select(x < 0, tail, 1 - tail);
    }
  }
  LOCKSTEP_FORMULA Value(V x) { return x * ShareBelow(x); }
  LOCKSTEP_FORMULA Slope(V x, V /*y*/) { return ShareBelow(x) + x * Bell(x) * V(kPeakOfDensity); }
};

struct Add {
  LOCKSTEP_FORMULA Value(V a, V b) { return a + b; }
  LOCKSTEP_FORMULA SlopeA(V /*a*/, V /*b*/) { return V(1); }
  LOCKSTEP_FORMULA SlopeB(V /*a*/, V /*b*/) { return V(1); }
};

struct Subtract {
  LOCKSTEP_FORMULA Value(V a, V b) { return a - b; }
  LOCKSTEP_FORMULA SlopeA(V /*a*/, V /*b*/) { return V(1); }
  LOCKSTEP_FORMULA SlopeB(V /*a*/, V /*b*/) { return V(-1); }
};

struct Multiply {
  LOCKSTEP_FORMULA Value(V a, V b) { return a * b; }
  LOCKSTEP_FORMULA SlopeA(V /*a*/, V b) { return b; }
  LOCKSTEP_FORMULA SlopeB(V a, V /*b*/) { return a; }
};

struct Divide {
  LOCKSTEP_FORMULA Value(V a, V b) { return a / b; }
  LOCKSTEP_FORMULA SlopeA(V /*a*/, V b) { return 1 / b; }
  LOCKSTEP_FORMULA SlopeB(V a, V b) { return -(a / b) / b; }
};

struct Maximum {
  LOCKSTEP_FORMULA Value(V a, V b) { return math::Max(a, b); }
  LOCKSTEP_FORMULA SlopeA(V a, V b) { return Select(a > b, V(1), Select(a == b, V(0.5), V(0))); }
  LOCKSTEP_FORMULA SlopeB(V a, V b) { return SlopeA(-a, -b); }
};

struct Minimum {
  LOCKSTEP_FORMULA Value(V a, V b) { return math::Min(a, b); }
  LOCKSTEP_FORMULA SlopeA(V a, V b) { return Maximum::SlopeB(a, b); }
  LOCKSTEP_FORMULA SlopeB(V a, V b) { return Maximum::SlopeA(a, b); }
};

// Scaled by the larger operand, so that no square overflows or vanishes.
struct Hypot {
  LOCKSTEP_FORMULA Value(V a, V b) {
    const V large = math::Max(math::Abs(a), math::Abs(b));
    const V small = math::Min(math::Abs(a), math::Abs(b));
    const V ratio = Select(small == large, V(1), small / large);
    return large * math::Sqrt(1 + ratio * ratio);
  }
  LOCKSTEP_FORMULA SlopeA(V a, V b) {
    const V length = Value(a, b);
    return Select(length == 0, V(0), a / length);
  }
  LOCKSTEP_FORMULA SlopeB(V a, V b) { return SlopeA(b, a); }  // NOLINT(readability-suspicious-call-argument)
};

struct Equal {
  LOCKSTEP_FORMULA Value(V a, V b) { return Select(a == b, V(1), V(0)); }
};

struct NotEqual {
  LOCKSTEP_FORMULA Value(V a, V b) { return Select(a == b, V(0), V(1)); }
};

struct Greater {
  LOCKSTEP_FORMULA Value(V a, V b) { return Select(a > b, V(1), V(0)); }
};

struct GreaterOrEqual {
  LOCKSTEP_FORMULA Value(V a, V b) { return Equal::Value(a, b) + Greater::Value(a, b); }
};

struct Less {
  LOCKSTEP_FORMULA Value(V a, V b) { return Select(a < b, V(1), V(0)); }
};

struct LessOrEqual {
  LOCKSTEP_FORMULA Value(V a, V b) { return Equal::Value(a, b) + Less::Value(a, b); }
};

// Written so that no large terms cancel: the small loss of a confident, correct prediction keeps its
// digits, even at an infinite logit.
struct LogisticLoss {
  LOCKSTEP_FORMULA Value(V logit, V target) {
    const V wrong = Select(logit > 0, 1 - target, target);
    return Select(wrong == 0, V(0), wrong * math::Abs(logit)) + Softplus::Value(-math::Abs(logit));
  }
  LOCKSTEP_FORMULA SlopeA(V logit, V target) { return Sigmoid::Value(logit) - target; }
  LOCKSTEP_FORMULA SlopeB(V logit, V /*target*/) { return -logit; }
};

#define LOCKSTEP_UNARY_FUNCTORS(X) \
  X(Negate) X(Abs) X(Square) X(Sqrt) X(Exp) X(Log) \
  X(Relu) X(Sigmoid) X(Tanh) X(Softplus) X(Silu) X(Gelu) X(ExactGelu)

#define LOCKSTEP_BINARY_FUNCTORS(X) \
  X(Add) X(Subtract) X(Multiply) X(Divide) X(Maximum) X(Minimum) X(Hypot) X(LogisticLoss)

#define LOCKSTEP_COMPARISON_FUNCTORS(X) \
  X(Equal) X(NotEqual) X(Greater) X(GreaterOrEqual) X(Less) X(LessOrEqual)
// clang-format on

#undef LOCKSTEP_FORMULA

}  // namespace lockstep::functor

#endif  // LOCKSTEP_OPS_ELEMENTWISE_FUNCTORS_H_
