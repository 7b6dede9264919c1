#ifndef LOCKSTEP_OPS_ELEMENTWISE_CSR_ELEMENTWISE_H_
#define LOCKSTEP_OPS_ELEMENTWISE_CSR_ELEMENTWISE_H_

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

// Extends `dense` to operands of which one or both are CSR. It only ever applies `dense` to stored
// values, to dense operands and to a scalar zero, so the functor and its slopes serve unchanged.
Tensor ApplyWithCsr(std::string_view op, DenseBinary dense, ZeroRules zeros, const Tensor& a,
                    const Tensor& b);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_ELEMENTWISE_CSR_ELEMENTWISE_H_
