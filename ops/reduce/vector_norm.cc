#include <limits>

#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

// The vectors along an axis, each divided by its largest magnitude so that squares stay in range.
// None of these is on the tape.
struct ScaledVectors {
  Tensor vectors;
  // The divisor, which is 1 for a vector of zeros. This and `length` keep the axis, with size 1.
  Tensor scale;
  // The length of the scaled vector: 0, or at least 1.
  Tensor length;

  Tensor NonzeroLength() const { return Maximum(length, ScalarLike(length, 1)); }
};

ScaledVectors ScaleVectors(const Tensor& input, int axis) {
  const Tensor x = input.Detach();
  // A finite scale leaves an infinite element infinite, and not NaN.
  const double finite = x.dtype() == DType::kFloat32 ? std::numeric_limits<float>::max()
                                                     : std::numeric_limits<double>::max();
  const Tensor largest = Clamp(Fold(kernels::Folding::kMax, Abs(x), axis, axis + 1), 0, finite);
  const Tensor scale = largest + (largest <= 0);
  const Tensor vectors = x / scale;
  return {vectors, scale, Sqrt(Fold(kernels::Folding::kSum, Square(vectors), axis, axis + 1))};
}

}  // namespace

Tensor VectorNorm(const Tensor& x) {
  RequireFloating("VectorNorm", x);
  return VectorNorm(Reshape(x, {x.elements()}), 0);
}

Tensor VectorNorm(const Tensor& x, int axis) {
  RequireFloating("VectorNorm", x);
  axis = x.shape().Axis("VectorNorm", axis);
  const ScaledVectors scaled = ScaleVectors(x, axis);
  return Record((scaled.length * scaled.scale).View(x.shape().Without(axis)),
                {{x, [scaled, axis](const Tensor& dy) {
                    return scaled.vectors * (Unsqueeze(dy, axis) / scaled.NonzeroLength());
                  }}});
}

Tensor Normalize(const Tensor& x, int axis) {
  RequireFloating("Normalize", x);
  axis = x.shape().Axis("Normalize", axis);
  const ScaledVectors scaled = ScaleVectors(x, axis);
  const Tensor length = scaled.NonzeroLength();
  const Tensor y = scaled.vectors / length;
  return Record(y, {{x, [y, length, scale = scaled.scale, axis](const Tensor& dy) {
                       // Two divisions, because length * scale may overflow.
                       return (dy - y * Unsqueeze(Sum(dy * y, axis), axis)) / length / scale;
                     }}});
}

}  // namespace lockstep
