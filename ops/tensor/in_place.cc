#include "ops/tensor/in_place.h"

#include <algorithm>
#include <cmath>

#include "ops/tensor/in_place_kernels.h"
#include "ops/tensor/launch.h"

namespace lockstep {

void Fill(const Tensor& tensor, double value) {
  if (tensor.elements() == 0) return;
  if (value == 0 && !std::signbit(value))
    return ZeroBytes(tensor.bytes(), tensor.device(), tensor.byte_size());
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

void CopyAll(std::span<const Tensor> to, std::span<const Tensor> from) {
  if (!to.empty() && to.front().device() == Device::kCpu) {
    for (size_t i = 0; i < to.size(); ++i) {
      std::byte* const rest = std::copy_n(from[i].bytes(), from[i].byte_size(), to[i].bytes());
      std::fill(rest, to[i].bytes() + to[i].byte_size(), std::byte{0});
    }
    return;
  }
  for (size_t first = 0; first < to.size(); first += kernels::CopyAll::kMost) {
    kernels::CopyAll kernel{};
    for (size_t i = first; i < std::min(to.size(), first + kernels::CopyAll::kMost); ++i) {
      const auto words = [](const Tensor& x) { return static_cast<int64_t>(x.byte_size() / 4); };
      kernel.parts[i - first] = {BitsOf<int32_t>(to[i]), words(to[i]), BitsOf<int32_t>(from[i]),
                                 words(from[i])};
      kernel.longest = std::max(kernel.longest, words(to[i]));
    }
    Launch(to[first].device(), kernel);
  }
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
