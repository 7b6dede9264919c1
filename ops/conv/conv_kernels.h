#ifndef LOCKSTEP_OPS_CONV_CONV_KERNELS_H_
#define LOCKSTEP_OPS_CONV_CONV_KERNELS_H_

#include <compare>
#include <cstdint>

namespace lockstep::kernels {

struct ImageSizes {
  int64_t height;
  int64_t width;
  int64_t channels;

  auto operator<=>(const ImageSizes&) const = default;
};

// Each pixel of `out` comes from a window on `in`.
struct Windows {
  int64_t batch;
  ImageSizes in;
  ImageSizes out;
  int64_t height;
  int64_t width;
  int64_t stride;
  int64_t padding;

  auto operator<=>(const Windows&) const = default;
};

// Which of a convolution's three tensors is computed from the other two.
enum class ConvolutionPass : uint8_t { kOutput, kInputGradient, kWeightGradient };

// Float32 goes to oneDNN or cuDNN, whose weights are [out channels, height, width, channels].
// Float64, which serves to check gradients, is done in plain loops.
template <typename T>
struct Convolution {
  ConvolutionPass pass;
  Windows windows;
  T* in;
  T* weight;
  T* out;
};

template <typename T>
struct WindowPool {
  Windows windows;
  const T* in;
  T* out;
  // Like `out`: each maximum's place in its window. Null for an average.
  T* places;
};

template <typename T>
struct WindowPoolGradient {
  Windows windows;
  const T* d_out;
  const T* places;
  T* d_in;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_CONV_CONV_KERNELS_H_
