#include "ops/tensor/scalar.h"

#include <cmath>

#include "ops/tensor/in_place_kernels.h"
#include "ops/tensor/launch.h"

namespace lockstep {

Scalar::Scalar(double value) : value_(value) {
  if (value >= -0x1p63 && value < 0x1p63 && value == std::trunc(value))
    integer_ = static_cast<int64_t>(value);
}

int64_t Scalar::AsInteger(std::string_view op, DType dtype) const {
  if (integer_ && (dtype == DType::kInt64 || std::in_range<int32_t>(*integer_))) return *integer_;
  throw BadInput(op, ": ", NameOf(dtype), " cannot hold the number ",
                 integer_ ? absl::StrCat(*integer_) : absl::StrCat(value_),
                 "; use a type that can");
}

Tensor Scalar::AsTensor(std::string_view op, TensorOptions options) const {
  if (IsFloating(options.dtype)) return Tensor::Full({}, value_, options);
  const int64_t integer = AsInteger(op, options.dtype);
  if (options.dtype == DType::kInt32) return Tensor::Full({}, value_, options);
  const Tensor tensor = Tensor::Empty({}, options);
  Launch(options.device, kernels::Fill<int64_t>{tensor.data<int64_t>(), 1, integer});
  return tensor;
}

}  // namespace lockstep
