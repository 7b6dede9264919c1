#ifndef LOCKSTEP_OPS_LINALG_CROSS_H_
#define LOCKSTEP_OPS_LINALG_CROSS_H_

#include <vector>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// The weights of one low-rank cross layer, as TorchRec's LowRankCrossNet has them.
struct CrossWeights {
  Tensor v;     // [rank, width]
  Tensor w;     // [width, rank]
  Tensor bias;  // [width]
};

// DCNv2's cross network, for x [rows, width]. Starting from y = x, each layer sets
// y = x * (W V y + bias) + y.
Tensor Cross(const Tensor& x, const std::vector<CrossWeights>& layers);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_LINALG_CROSS_H_
