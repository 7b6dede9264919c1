// The singular value decomposition of a floating [..., m, n] tensor, matrix by matrix, and
// functions of it. Below, k = min(m, n). A matrix with NaN or infinity in it, or on which the
// solver does not converge, is an error that names it. All of these wait for the device.

#ifndef LOCKSTEP_OPS_LINALG_SVD_H_
#define LOCKSTEP_OPS_LINALG_SVD_H_

#include <optional>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

struct SvdResult {
  Tensor u;   // [..., m, k]
  Tensor s;   // [..., k], descending.
  Tensor vt;  // [..., k, n]. A row's entry of largest magnitude is positive; the first wins a tie.
};

// Gradients are exact where the values are distinct and positive, and finite everywhere. Values
// within 16 roundings of the largest count as repeated or zero. The vectors of such values
// are not unique, and the gradient leaves out turning them together within their subspace, and
// moving a zero value's out of the others' span. That is still exact for a function of the values
// that treats repeated ones alike. For U Vᵀ, use Polar.
SvdResult Svd(const Tensor& a);

// Computes no vectors, unless a gradient is wanted.
Tensor SingularValues(const Tensor& a);

// U Vᵀ, the nearest matrix with orthonormal rows or columns. Its gradient is exact at repeated
// values.
Tensor Polar(const Tensor& a);

// [..., n, m]. Values up to `cutoff` times the largest count as zero; by default max(m, n)
// roundings. The gradient holds while no value crosses that line.
Tensor PseudoInverse(const Tensor& a, std::optional<double> cutoff = {});

// The sum of the values, and the largest, as [...]. Where they have a corner, these give a
// subgradient.
Tensor NuclearNorm(const Tensor& a);
Tensor SpectralNorm(const Tensor& a);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_LINALG_SVD_H_
