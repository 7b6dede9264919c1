// Helpers with which an operator checks its operands and launches a kernel. A kernel is a struct of
// arguments, whose file is compiled once for each target below (see ops/primitives/kernel.h).

#ifndef LOCKSTEP_OPS_TENSOR_LAUNCH_H_
#define LOCKSTEP_OPS_TENSOR_LAUNCH_H_

#include <string_view>

#include "ops/device/activity.h"
#include "ops/device/backend.h"
#include "ops/device/cpu_target.h"
#include "ops/device/stream.h"
#include "ops/primitives/arguments.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

namespace baseline {
template <typename Kernel>
void Enter(StreamHandle stream, const Kernel& kernel);
}  // namespace baseline

namespace avx2 {
template <typename Kernel>
void Enter(StreamHandle stream, const Kernel& kernel);
}  // namespace avx2

namespace avx512 {
template <typename Kernel>
void Enter(StreamHandle stream, const Kernel& kernel);
}  // namespace avx512

// The CUDA entry point is a weak symbol, so that one object file serves the CPU and CUDA builds. A
// CPU build never calls it: it cannot make a CUDA tensor, and CurrentStream throws first.
namespace cuda {
template <typename Kernel>
[[gnu::weak]] void Enter(StreamHandle stream, const Kernel& kernel);
}  // namespace cuda

template <typename Kernel>
void EnterCpu(const Kernel& kernel) {
  switch (ActiveCpuTarget()) {
    case CpuTarget::kAvx512:
      return avx512::Enter(nullptr, kernel);
    case CpuTarget::kAvx2:
      return avx2::Enter(nullptr, kernel);
    case CpuTarget::kBaseline:
      return baseline::Enter(nullptr, kernel);
  }
}

template <typename Kernel>
void Launch(Device device, const Kernel& kernel, void (*on_cpu)(const Kernel&) = EnterCpu<Kernel>) {
  CountOne(&Activity::launches);
  if (device == Device::kCpu) return on_cpu(kernel);
  const GpuCall call;
  cuda::Enter(CurrentStream(device), kernel);
}

// Calls `body.operator()<T>()` with the C++ type of a floating `dtype`.
template <typename Body>
void WithFloatingType(DType dtype, const Body& body) {
  if (dtype == DType::kFloat64) return body.template operator()<double>();
  body.template operator()<float>();
}

template <typename Body>
void WithAnyType(DType dtype, const Body& body) {
  if (dtype == DType::kInt32) return body.template operator()<int32_t>();
  if (dtype == DType::kInt64) return body.template operator()<int64_t>();
  WithFloatingType(dtype, body);
}

// Launches the kernel that `make.operator()<T>()` returns, for the device and type of `like`.
template <typename Make>
void LaunchLike(const Tensor& like, const Make& make) {
  WithFloatingType(like.dtype(),
                   [&]<typename T>() { Launch(like.device(), make.template operator()<T>()); });
}

// LaunchLike for kernels that only move elements, and so serve integers too. T is the floating type
// that is as wide as the elements of `like`, and BitsOf<T> gives the pointers.
template <typename Make>
void LaunchCopy(const Tensor& like, const Make& make) {
  WithFloatingType(SizeOf(like.dtype()) == 4 ? DType::kFloat32 : DType::kFloat64,
                   [&]<typename T>() { Launch(like.device(), make.template operator()<T>()); });
}

template <typename T>
T* BitsOf(const Tensor& tensor) {
  return reinterpret_cast<T*>(tensor.bytes());
}

template <typename T>
T* DataOrNull(const Tensor& tensor, int64_t offset = 0) {
  return tensor.defined() ? tensor.data<T>() + offset : nullptr;
}

inline Indices IndicesOf(const Tensor& tensor) {
  return {tensor.bytes(), tensor.dtype() == DType::kInt64};
}

// Throws an Error that names `op` and describes `tensor`, unless the tensor is dense.
void RequireDense(std::string_view op, const Tensor& tensor);
// Throws unless `tensor` is dense, and is float32 or float64.
void RequireFloating(std::string_view op, const Tensor& tensor);
// Throws unless `indices` is a dense integer tensor on the device of `like`.
void RequireIndices(std::string_view op, const Tensor& indices, const Tensor& like);
// Throws unless `a` and `b` have the same type and device.
void RequireAlike(std::string_view op, const Tensor& a, const Tensor& b);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_TENSOR_LAUNCH_H_
