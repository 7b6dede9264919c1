#include "ops/engine/in_place.h"

#include <cmath>

#include "ops/engine/backend.h"
#include "ops/engine/in_place_kernels.h"
#include "ops/engine/launch.h"

namespace lockstep {

void Fill(const Tensor& tensor, double value) {
  if (tensor.elements() == 0) return;
  if (value == 0 && !std::signbit(value)) {
    BackendOf(tensor.device())
        .Zero(tensor.bytes(), tensor.byte_size(), CurrentStream(tensor.device()));
    return;
  }
  WithAnyType(tensor.dtype(), [&]<typename T>() {
    Launch(tensor.device(),
           kernels::Fill<T>{tensor.data<T>(), tensor.elements(), static_cast<T>(value)});
  });
}

void AddInto(const Tensor& total, const Tensor& term) {
  LaunchLike(total, [&]<typename T>() {
    return kernels::AddInto<T>{total.data<T>(), term.data<T>(), total.elements()};
  });
}

void ConvertInto(const Tensor& to, const Tensor& from) {
  WithAnyType(to.dtype(), [&]<typename T>() {
    Launch(to.device(),
           kernels::Convert<T>{to.data<T>(), from.bytes(), from.dtype(), to.elements()});
  });
}

Tensor Converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor.Detach();
  const Tensor result = Tensor::Empty(tensor.shape(), {dtype, tensor.device()});
  ConvertInto(result, tensor);
  return result;
}

Tensor Iota(int64_t count, Device device) {
  const Tensor result = Tensor::Empty({count}, {DType::kInt64, device});
  Launch(device, kernels::Iota{result.data<int64_t>(), count});
  return result;
}

}  // namespace lockstep
