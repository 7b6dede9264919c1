// A plug-in with a CUDA kernel. It moves each element towards zero by a threshold, on either
// device:
//
//   nvcc -std=c++17 -shared -Xcompiler -fPIC -I ops/plugin/include examples/plugins/soft_shrink.cu
//   -o soft_shrink.so

#include <cuda_runtime.h>

#include "lockstep_plugin_cpp.h"

namespace {

using lockstep_plugin_cpp::Require;
using lockstep_plugin_cpp::Values;

// The value, or with `dy` the gradient.
struct Shrink {
  const float* x;
  const float* dy;
  float* out;
  float threshold;

  __host__ __device__ void operator()(int64_t i) const {
    out[i] = fabsf(x[i]) <= threshold ? 0
             : dy != nullptr          ? dy[i]
                                      : x[i] - copysignf(threshold, x[i]);
  }
};

__global__ void ShrinkAll(Shrink shrink, int64_t count) {
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    shrink(i);
}

struct SoftShrink : lockstep_plugin_cpp::Operator {
  static constexpr const char* kName = "soft_shrink";
  static constexpr int32_t kDevices = LOCKSTEP_CPU | LOCKSTEP_CUDA;
  static std::vector<LockstepAttribute> Attributes() {
    return {lockstep_plugin_cpp::Number("threshold", 0.5)};
  }

  void Infer(const Call& call) const {
    Require(call.input(0).storage == LOCKSTEP_DENSE, "the input must be dense");
    call.SetOutputLike(0, call.input(0));
  }

  void Forward(const Call& call) const { Run(call, nullptr, call.output(0)); }

  void Backward(const Call& call) const {
    call.Allocate(*call.input_gradient(0));
    Run(call, Values<float>(call.output_gradient(0)), *call.input_gradient(0));
  }

  static void Run(const Call& call, const float* dy, const LockstepTensor& out) {
    const Shrink shrink{Values<float>(call.input(0)), dy, Values<float>(out),
                        static_cast<float>(call.attribute(0).number)};
    if (!call.on_gpu()) {
      for (int64_t i = 0; i < out.stored; ++i) shrink(i);
      return;
    }
    ShrinkAll<<<256, 256, 0, static_cast<cudaStream_t>(call.stream())>>>(shrink, out.stored);
    const cudaError_t result = cudaGetLastError();
    Require(result == cudaSuccess, cudaGetErrorString(result));
  }
};

}  // namespace

LOCKSTEP_PLUGIN(SoftShrink)
