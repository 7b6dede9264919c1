// Elementwise operators. Two operands have one type and device, and broadcast by NumPy's rule.
//
// Integers: Negate, Abs, Square, +, -, *, FloorDivide, Remainder, Pow, Maximum, Minimum, Clamp,
// Where and the comparisons also take int32 and int64. They are exact, and an overflow wraps
// around. A number beside an integer tensor must be one that its type can hold.
//
// Sparse matrices: unary operators that map zero to zero keep a CSR or row-sparse matrix's pattern.
// Binary ones count implicit zeros, and refuse a sparse divisor. docs/sparse.md lists the operators
// and each result's storage.

#ifndef LOCKSTEP_OPS_ELEMENTWISE_ELEMENTWISE_H_
#define LOCKSTEP_OPS_ELEMENTWISE_ELEMENTWISE_H_

#include <optional>

#include "ops/tensor/scalar.h"
#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

Tensor Negate(const Tensor& x);
Tensor Abs(const Tensor& x);
Tensor Square(const Tensor& x);
Tensor Sqrt(const Tensor& x);
Tensor Exp(const Tensor& x);
Tensor Log(const Tensor& x);

Tensor Relu(const Tensor& x);
Tensor LeakyRelu(const Tensor& x, double negative_slope = 0.01);
Tensor Sigmoid(const Tensor& x);
Tensor Tanh(const Tensor& x);
Tensor Softplus(const Tensor& x);
Tensor Silu(const Tensor& x);
// PyTorch's gelu with approximate="tanh".
Tensor Gelu(const Tensor& x);
// PyTorch's gelu as it is by default, with erf.
Tensor ExactGelu(const Tensor& x);

Tensor Add(const Tensor& a, const Tensor& b);
Tensor Subtract(const Tensor& a, const Tensor& b);
Tensor Multiply(const Tensor& a, const Tensor& b);
Tensor Divide(const Tensor& a, const Tensor& b);

// Python's // and %: the quotient is rounded down, and the remainder has the sign of b. The
// quotient has no gradient. An integer division by zero throws at the next read by the host, and
// the optimizer skips its updates until then.
Tensor FloorDivide(const Tensor& a, const Tensor& b);
Tensor Remainder(const Tensor& a, const Tensor& b);

// As torch.pow, also at a base of zero. A sparse base takes a positive number as its exponent.
Tensor Pow(const Tensor& base, const Tensor& exponent);
Tensor Pow(const Tensor& base, Scalar exponent);
inline Tensor Pow(Scalar base, const Tensor& exponent) {
  return Pow(base.AsTensor("Pow", exponent.options()), exponent);
}

// The result is NaN if either operand is. At a tie each operand gets half of the gradient.
Tensor Maximum(const Tensor& a, const Tensor& b);
Tensor Minimum(const Tensor& a, const Tensor& b);
// sqrt(a² + b²), with no overflow on the way. It is NaN if either operand is, and its gradient at
// (0, 0) is 0.
Tensor Hypot(const Tensor& a, const Tensor& b);
// x limited to [low, high]. Either bound may be left out, as in Clamp(x, {}, 1). The gradient flows
// only to the elements strictly between the bounds.
Tensor Clamp(const Tensor& x, std::optional<Scalar> low, std::optional<Scalar> high = std::nullopt);

// 1 where the comparison holds and 0 elsewhere, in the operands' type. They have no gradient.
Tensor Equal(const Tensor& a, const Tensor& b);
Tensor NotEqual(const Tensor& a, const Tensor& b);
Tensor Greater(const Tensor& a, const Tensor& b);
Tensor GreaterOrEqual(const Tensor& a, const Tensor& b);
Tensor Less(const Tensor& a, const Tensor& b);
Tensor LessOrEqual(const Tensor& a, const Tensor& b);

// a where `condition` is not zero, and b elsewhere. All three broadcast, and the condition may have
// any type. An element that is not chosen does not reach the result, even if it is NaN.
Tensor Where(const Tensor& condition, const Tensor& a, const Tensor& b);
inline Tensor Where(const Tensor& condition, const Tensor& a, Scalar b) {
  return Where(condition, a, b.AsTensor("Where", a.options()));
}
inline Tensor Where(const Tensor& condition, Scalar a, const Tensor& b) {
  return Where(condition, a.AsTensor("Where", b.options()), b);
}

// BinaryCrossEntropyWithLogits of logits a and targets b, with broadcasting.
Tensor LogisticLoss(const Tensor& a, const Tensor& b);

// A scalar with the type and device of `like`.
inline Tensor ScalarLike(const Tensor& like, Scalar value) {
  return value.AsTensor("ScalarLike", like.options());
}

inline Tensor operator-(const Tensor& x) { return Negate(x); }

// Defines `function` as the operator `Name` with a number on either side.
#define LOCKSTEP_WITH_NUMBER(function, Name)          \
  inline Tensor function(const Tensor& a, Scalar b) { \
    return Name(a, b.AsTensor(#Name, a.options()));   \
  }                                                   \
  inline Tensor function(Scalar a, const Tensor& b) { \
    return Name(a.AsTensor(#Name, b.options()), b);   \
  }
// Defines the C++ operator `symbol` as `Name`, for two tensors or for a tensor and a number.
#define LOCKSTEP_SYMBOL(symbol, Name)                                                    \
  inline Tensor operator symbol(const Tensor& a, const Tensor& b) { return Name(a, b); } \
  LOCKSTEP_WITH_NUMBER(operator symbol, Name)

LOCKSTEP_SYMBOL(+, Add)
LOCKSTEP_SYMBOL(-, Subtract)
LOCKSTEP_SYMBOL(*, Multiply)
LOCKSTEP_SYMBOL(/, Divide)
LOCKSTEP_SYMBOL(%, Remainder)
LOCKSTEP_SYMBOL(>, Greater)
LOCKSTEP_SYMBOL(>=, GreaterOrEqual)
LOCKSTEP_SYMBOL(<, Less)
LOCKSTEP_SYMBOL(<=, LessOrEqual)
LOCKSTEP_WITH_NUMBER(Equal, Equal)
LOCKSTEP_WITH_NUMBER(NotEqual, NotEqual)
LOCKSTEP_WITH_NUMBER(FloorDivide, FloorDivide)
LOCKSTEP_WITH_NUMBER(Remainder, Remainder)

#undef LOCKSTEP_SYMBOL
#undef LOCKSTEP_WITH_NUMBER

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_ELEMENTWISE_ELEMENTWISE_H_
