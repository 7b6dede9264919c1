#ifndef LOCKSTEP_OPS_ELEMENTWISE_OPERANDS_H_
#define LOCKSTEP_OPS_ELEMENTWISE_OPERANDS_H_

#include <string_view>

#include "ops/broadcast/strides.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

// The layout that reads a and b as if they had `shape`.
inline StridedLayout LayOutOperands(const Shape& shape, const Tensor& a, const Tensor& b) {
  return LayOut(shape, BroadcastStrides(a.shape(), shape), BroadcastStrides(b.shape(), shape));
}

// The shape of a binary operator's result. Throws unless the operands are dense, have one type and
// device, and broadcast.
inline Shape ShapeOfResult(std::string_view op, const Tensor& a, const Tensor& b) {
  RequireDense(op, a);
  RequireDense(op, b);
  RequireAlike(op, a, b);
  return BroadcastShapes(op, a.shape(), b.shape());
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_ELEMENTWISE_OPERANDS_H_
