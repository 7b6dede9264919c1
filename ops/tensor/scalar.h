#ifndef LOCKSTEP_OPS_TENSOR_SCALAR_H_
#define LOCKSTEP_OPS_TENSOR_SCALAR_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// A number that is passed to an operator, such as the 2 of `x * 2`. Unlike a double, it keeps an
// integer above 2^53 exact.
class Scalar {
 public:
  // NOLINTBEGIN(google-explicit-constructor): any C++ number is a Scalar.
  Scalar(double value);
  template <std::integral Integer>
  Scalar(Integer value) : value_(static_cast<double>(value)) {
    if (std::in_range<int64_t>(+value)) integer_ = static_cast<int64_t>(value);
  }
  // NOLINTEND(google-explicit-constructor)

  double value() const { return value_; }
  // The exact value. Throws an Error that names `op` if the integer type `dtype` cannot hold it.
  int64_t AsInteger(std::string_view op, DType dtype) const;
  // A tensor with no axes. For an integer type it throws as AsInteger does.
  Tensor AsTensor(std::string_view op, TensorOptions options) const;

 private:
  double value_;
  // Set for a whole number in the range of int64.
  std::optional<int64_t> integer_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_TENSOR_SCALAR_H_
