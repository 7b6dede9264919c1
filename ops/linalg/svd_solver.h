#ifndef LOCKSTEP_OPS_LINALG_SVD_SOLVER_H_
#define LOCKSTEP_OPS_LINALG_SVD_SOLVER_H_

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "ops/tensor/tensor.h"

namespace lockstep {

// The SVD of `wide` [batch, k, length], where 0 < k <= length, which the solver may overwrite. The
// libraries store by column, and so see the tall matrices that they are fastest on.
struct WideSvd {
  Tensor s;  // [batch, k]
  // `u` and `vt` are undefined unless vectors were asked for.
  Tensor u;   // [batch, k, k]
  Tensor vt;  // [batch, k, length]
  // The first matrix on which the solver did not converge.
  std::optional<int64_t> failed;
};

// Picks the LAPACK or cuSOLVER routine for the floating type T.
template <typename T>
auto ByType(auto for_float, auto for_double) {
  return std::get<std::is_same_v<T, float> ? 0 : 1>(std::pair(for_float, for_double));
}

WideSvd SolveWithLapack(const Tensor& wide, bool with_vectors);
WideSvd SolveWithCusolver(const Tensor& wide, bool with_vectors);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_LINALG_SVD_SOLVER_H_
