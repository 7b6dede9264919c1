#ifndef LOCKSTEP_OPS_ELEMENTWISE_SPARSE_ELEMENTWISE_H_
#define LOCKSTEP_OPS_ELEMENTWISE_SPARSE_ELEMENTWISE_H_

#include <string_view>

#include "ops/tensor/tensor.h"

namespace lockstep {

// What a binary operator makes of implicit zeros, which decides its result's storage.
struct ZeroRules {
  // Whether the operator gives zero when both operands are zero.
  bool both;
  // Whether an implicit zero in the first (or second) operand gives zero, whatever the other holds.
  bool first;
  bool second;
};

using DenseBinary = Tensor (*)(const Tensor&, const Tensor&);

// Extends the dense operator `dense` to sparse operands. It is only ever applied to stored values,
// to dense operands and to zeros, so its functor and slopes serve unchanged.
Tensor ApplyWithCsr(std::string_view op, DenseBinary dense, ZeroRules zeros, const Tensor& a,
                    const Tensor& b);
Tensor ApplyWithRowSparse(std::string_view op, DenseBinary dense, ZeroRules zeros, const Tensor& a,
                          const Tensor& b);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_ELEMENTWISE_SPARSE_ELEMENTWISE_H_
