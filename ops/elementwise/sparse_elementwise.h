#ifndef LOCKSTEP_OPS_ELEMENTWISE_SPARSE_ELEMENTWISE_H_
#define LOCKSTEP_OPS_ELEMENTWISE_SPARSE_ELEMENTWISE_H_

#include <string_view>

#include "ops/tensor/tensor.h"

namespace lockstep {

// What a binary operator makes of implicit zeros, which decides its result's storage.
struct ZeroRules {
  // Whether two zeros give zero.
  bool both;
  // Whether an implicit zero in that operand gives zero, whatever the other holds.
  bool first;
  bool second;
};

using DenseBinary = Tensor (*)(const Tensor&, const Tensor&);

// These extend `dense` to operands of which one or both are sparse. They only ever apply it to
// stored values, to dense operands and to zeros, so its functor and slopes serve unchanged.
Tensor ApplyWithCsr(std::string_view op, DenseBinary dense, ZeroRules zeros, const Tensor& a,
                    const Tensor& b);
Tensor ApplyWithRowSparse(std::string_view op, DenseBinary dense, ZeroRules zeros, const Tensor& a,
                          const Tensor& b);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_ELEMENTWISE_SPARSE_ELEMENTWISE_H_
