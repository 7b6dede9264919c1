#include "ops/sparse/cusparse_products.h"

namespace lockstep {

void CusparseProduct(const Tensor& /*csr*/, const Tensor& /*dense*/, const Tensor& /*y*/) {
  throw BadInput("cuSPARSE is needed, and ", WhyNoGpu());
}

void CusparseSampledProduct(const Tensor& /*pattern*/, const Tensor& /*a*/, const Tensor& /*b*/,
                            const Tensor& /*values*/) {
  throw BadInput("cuSPARSE is needed, and ", WhyNoGpu());
}

}  // namespace lockstep
