#ifndef LOCKSTEP_OPS_BROADCAST_STRIDES_H_
#define LOCKSTEP_OPS_BROADCAST_STRIDES_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/primitives/strided_layout.h"
#include "ops/tensor/shape.h"

namespace lockstep {

// The shape that NumPy's rule gives two operands, or an error that names `op`.
Shape BroadcastShapes(std::string_view op, const Shape& a, const Shape& b);

// The strides that read a contiguous `operand` as if it had the shape `result`.
std::vector<int64_t> BroadcastStrides(const Shape& operand, const Shape& result);

// The layout in which a kernel reads two operands with these strides, for a contiguous result.
StridedLayout LayOut(const Shape& result, const std::vector<int64_t>& first_strides,
                     const std::vector<int64_t>& second_strides);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_BROADCAST_STRIDES_H_
