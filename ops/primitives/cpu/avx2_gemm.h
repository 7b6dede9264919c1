#ifndef LOCKSTEP_OPS_PRIMITIVES_CPU_AVX2_GEMM_H_
#define LOCKSTEP_OPS_PRIMITIVES_CPU_AVX2_GEMM_H_

#include <cstdint>

#include "ops/base/range.h"
#include "ops/primitives/primitives.h"

namespace lockstep::cpu {

// Parts of a product that begin at multiples of these waste no work.
constexpr int64_t kAvx2TileRows = 6;
constexpr int64_t kAvx2TileColumns = 16;

// Computes some rows and columns of the batch's first product on this thread, with AVX2 and FMA.
// An element's bits do not depend on the part that it is in. `beta` is 0 or 1.
void MultiplyWithAvx2(const kernels::Gemm<float>& k, Range rows, Range columns);

}  // namespace lockstep::cpu

#endif  // LOCKSTEP_OPS_PRIMITIVES_CPU_AVX2_GEMM_H_
