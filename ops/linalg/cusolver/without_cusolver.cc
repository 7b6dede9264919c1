#include "ops/linalg/svd_solver.h"

namespace lockstep {

WideSvd SolveWithCusolver(const Tensor& /*wide*/, bool /*with_vectors*/) {
  throw BadInput("cuSOLVER is needed, and ", WhyNoGpu());
}

}  // namespace lockstep
