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

// As torch.linalg.svd with full_matrices=False. Gradients are finite everywhere, and exact where
// the singular values are distinct and positive. Differences within 16 machine epsilons of the
// largest value count as zero. The vectors of repeated or zero values are not unique, so the
// gradient omits the terms that would divide by zero. It is still exact for a function of the
// singular values that treats repeated ones alike. For U Vᵀ, use Polar.
SvdResult Svd(const Tensor& a);

// The `s` of Svd. It computes no vectors, unless a gradient is wanted.
Tensor SingularValues(const Tensor& a);

// U Vᵀ, the nearest matrix with orthonormal rows or columns. Its gradient is exact at repeated
// values.
Tensor Polar(const Tensor& a);

// The Moore-Penrose inverse, [..., n, m]. Singular values up to `cutoff` times the largest count as
// zero. The default is max(m, n) machine epsilons. The gradient assumes that none crosses the
// cutoff.
Tensor PseudoInverse(const Tensor& a, std::optional<double> cutoff = {});

// The sum of each matrix's singular values, and the largest of them, with shape [...]. Where they
// are not differentiable, they give a subgradient.
Tensor NuclearNorm(const Tensor& a);
Tensor SpectralNorm(const Tensor& a);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_LINALG_SVD_H_
