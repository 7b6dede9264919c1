// Elementwise operators on dense floating tensors. Two operands have one type and device, and
// broadcast by NumPy's rule. Those that map zero to zero also take CSR, and any binary one takes
// one CSR operand, whose implicit zeros count, except as a divisor. docs/sparse.md gives each
// result's storage.

#ifndef LOCKSTEP_OPS_ELEMENTWISE_ELEMENTWISE_H_
#define LOCKSTEP_OPS_ELEMENTWISE_ELEMENTWISE_H_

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

Tensor Add(const Tensor& a, const Tensor& b);
Tensor Subtract(const Tensor& a, const Tensor& b);
Tensor Multiply(const Tensor& a, const Tensor& b);
Tensor Divide(const Tensor& a, const Tensor& b);

// NaN wins. At a tie each operand gets half of the gradient.
Tensor Maximum(const Tensor& a, const Tensor& b);
Tensor Minimum(const Tensor& a, const Tensor& b);
// sqrt(a² + b²), with no overflow on the way. NaN wins, and the gradient at (0, 0) is 0.
Tensor Hypot(const Tensor& a, const Tensor& b);
Tensor Clamp(const Tensor& x, double low, double high);

// 1 where the comparison holds and 0 elsewhere, in the operands' type.
Tensor Equal(const Tensor& a, const Tensor& b);
Tensor Greater(const Tensor& a, const Tensor& b);
Tensor GreaterOrEqual(const Tensor& a, const Tensor& b);

// BinaryCrossEntropyWithLogits of logits a and targets b, with broadcasting.
Tensor LogisticLoss(const Tensor& a, const Tensor& b);

// A scalar with the type and device of `like`.
inline Tensor ScalarLike(const Tensor& like, double value) {
  return Tensor::Full({}, value, like.options());
}

inline Tensor operator-(const Tensor& x) { return Negate(x); }

inline Tensor operator+(const Tensor& a, const Tensor& b) { return Add(a, b); }
inline Tensor operator+(const Tensor& a, double b) { return a + ScalarLike(a, b); }
inline Tensor operator+(double a, const Tensor& b) { return ScalarLike(b, a) + b; }

inline Tensor operator-(const Tensor& a, const Tensor& b) { return Subtract(a, b); }
inline Tensor operator-(const Tensor& a, double b) { return a - ScalarLike(a, b); }
inline Tensor operator-(double a, const Tensor& b) { return ScalarLike(b, a) - b; }

inline Tensor operator*(const Tensor& a, const Tensor& b) { return Multiply(a, b); }
inline Tensor operator*(const Tensor& a, double b) { return a * ScalarLike(a, b); }
inline Tensor operator*(double a, const Tensor& b) { return ScalarLike(b, a) * b; }

inline Tensor operator/(const Tensor& a, const Tensor& b) { return Divide(a, b); }
inline Tensor operator/(const Tensor& a, double b) { return a / ScalarLike(a, b); }
inline Tensor operator/(double a, const Tensor& b) { return ScalarLike(b, a) / b; }
inline Tensor operator>(const Tensor& a, const Tensor& b) { return Greater(a, b); }
inline Tensor operator>(const Tensor& a, double b) { return a > ScalarLike(a, b); }
inline Tensor operator<(const Tensor& a, const Tensor& b) { return b > a; }
inline Tensor operator<(const Tensor& a, double b) { return ScalarLike(a, b) > a; }
inline Tensor operator>=(const Tensor& a, const Tensor& b) { return GreaterOrEqual(a, b); }
inline Tensor operator>=(const Tensor& a, double b) { return a >= ScalarLike(a, b); }
inline Tensor operator<=(const Tensor& a, const Tensor& b) { return b >= a; }
inline Tensor operator<=(const Tensor& a, double b) { return ScalarLike(a, b) >= a; }

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_ELEMENTWISE_ELEMENTWISE_H_
