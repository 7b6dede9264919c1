#include <algorithm>
#include <cmath>

#include "ops/shape/shape_kernels.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

// No memory holds this many elements, and it fits both int64 and a double.
constexpr uint64_t kLongestArange = uint64_t{1} << 58;

template <typename T>
Error BadArange(T begin, T end, T step) {
  return BadInput("Arange: steps of ", step, " do not lead from ", begin, " to ", end,
                  " within a tensor's size");
}

Tensor ArangeOfIntegers(int64_t begin, int64_t end, int64_t step, Device device) {
  if (step == 0 || (step > 0 ? end < begin : end > begin)) throw BadArange(begin, end, step);
  // Unsigned, because the distance between two int64 values may not fit one.
  const uint64_t distance =
      static_cast<uint64_t>(std::max(begin, end)) - static_cast<uint64_t>(std::min(begin, end));
  const uint64_t stride = step > 0 ? step : -static_cast<uint64_t>(step);
  const uint64_t count = distance == 0 ? 0 : (distance - 1) / stride + 1;
  if (count > kLongestArange) throw BadArange(begin, end, step);
  const Tensor result = Tensor::Empty({static_cast<int64_t>(count)}, {DType::kInt64, device});
  Launch(device,
         kernels::Arange<uint64_t>{static_cast<uint64_t>(begin), static_cast<uint64_t>(step),
                                   result.elements(), BitsOf<uint64_t>(result)});
  return result;
}

Tensor ArangeOfDoubles(double begin, double end, double step, Device device) {
  const double steps = (end - begin) / step;
  if (!std::isfinite(step) || std::isnan(steps) || steps < 0 ||
      steps > static_cast<double>(kLongestArange))
    throw BadArange(begin, end, step);
  const Tensor result =
      Tensor::Empty({static_cast<int64_t>(std::ceil(steps))}, {DType::kFloat64, device});
  Launch(device, kernels::Arange<double>{begin, step, result.elements(), result.data<double>()});
  return result;
}

}  // namespace

Tensor Arange(Scalar end, TensorOptions options) { return Arange(0, end, 1, options); }

Tensor Arange(Scalar begin, Scalar end, Scalar step, TensorOptions options) {
  const auto [dtype, device] = options;
  if (IsFloating(dtype))
    return Converted(ArangeOfDoubles(begin.value(), end.value(), step.value(), device), dtype);
  return Converted(
      ArangeOfIntegers(begin.AsInteger("Arange", dtype), end.AsInteger("Arange", dtype),
                       step.AsInteger("Arange", dtype), device),
      dtype);
}

}  // namespace lockstep
