#include "ops/conv/conv.h"

#include "ops/autograd/tape.h"
#include "ops/conv/conv_kernels.h"
#include "ops/conv/onednn_convolution.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

using kernels::ConvolutionPass;
using kernels::Windows;

// Checks a window against the images `x`, and computes the output's sizes. `window` has the
// window's height and width, and the number of output channels.
Windows WindowsOn(std::string_view op, const Tensor& x, kernels::ImageSizes window,
                  Sliding sliding) {
  constexpr int64_t kMostSliding = 1 << 20;
  const auto [stride, padding] = sliding;
  if (stride < 1 || padding < 0 || stride > kMostSliding || padding > kMostSliding) {
    throw BadInput(op, ": the stride must be from 1 and the padding from 0, up to 2^20, not ",
                   stride, " and ", padding);
  }
  const int64_t spare_height = x.size(1) + 2 * padding - window.height;
  const int64_t spare_width = x.size(2) + 2 * padding - window.width;
  if (window.height < 1 || window.width < 1 || spare_height < 0 || spare_width < 0) {
    throw BadInput(op, ": a window of ", window.height, " x ", window.width,
                   " does not fit images ", x.shape(), " with padding ", padding);
  }
  return {.batch = x.size(0),
          .in = {x.size(1), x.size(2), x.size(3)},
          .out = {spare_height / stride + 1, spare_width / stride + 1, window.channels},
          .height = window.height,
          .width = window.width,
          .stride = stride,
          .padding = padding};
}

void RequireImages(std::string_view op, const Tensor& x) {
  RequireFloating(op, x);
  if (x.rank() != 4 || x.shape().Product(1, 4) == 0)
    throw BadInput(op, ": shape ", x.shape(), " is not [batch, height, width, channels]");
}

Tensor EmptyOutput(const Windows& w, const Tensor& like) {
  return Tensor::Empty({w.batch, w.out.height, w.out.width, w.out.channels}, like.options());
}

void RunPass(ConvolutionPass pass, const Windows& w, const Tensor& in, const Tensor& weight,
             const Tensor& out) {
  if (w.batch == 0) return;
  if (in.dtype() == DType::kFloat64) {
    return Launch(in.device(),
                  kernels::Convolution<double>{pass, w, in.data<double>(), weight.data<double>(),
                                               out.data<double>()});
  }
  Launch(in.device(),
         kernels::Convolution<float>{pass, w, in.data<float>(), weight.data<float>(),
                                     out.data<float>()},
         ConvolveWithOneDnn);
}

Tensor Pool(std::string_view op, const Tensor& x, int64_t size, Sliding sliding,
            bool takes_maximum) {
  // MaxPool stores each maximum's index within its window in a float, which is exact up to 2^24.
  constexpr int64_t kLargestWindow = 1 << 12;
  RequireImages(op, x);
  const Windows w = WindowsOn(op, x, {size, size, x.size(3)}, sliding);
  if (sliding.padding > size / 2 || size > kLargestWindow) {
    throw BadInput(op, ": the size must be at most ", kLargestWindow,
                   " and at least twice the padding, not ", size, " with padding ",
                   sliding.padding);
  }
  const Tensor y = EmptyOutput(w, x);
  const Tensor places = takes_maximum ? EmptyOutput(w, x) : Tensor();
  LaunchLike(x, [&]<typename T>() {
    return kernels::WindowPool<T>{w, x.data<T>(), y.data<T>(), DataOrNull<T>(places)};
  });
  return Record(y, {{x, [w, places, shape = x.shape()](const Tensor& dy) {
                       const Tensor dx = Tensor::Empty(shape, dy.options());
                       LaunchLike(dy, [&]<typename T>() {
                         return kernels::WindowPoolGradient<T>{w, dy.data<T>(),
                                                               DataOrNull<T>(places), dx.data<T>()};
                       });
                       return dx;
                     }}});
}

}  // namespace

Tensor Convolve(const Tensor& x, const Tensor& weight, Sliding sliding) {
  RequireImages("Convolve", x);
  RequireFloating("Convolve", weight);
  RequireAlike("Convolve", x, weight);
  if (weight.rank() != 4 || weight.size(0) == 0 || weight.size(1) != x.size(3)) {
    throw BadInput("Convolve: images ", x.shape(), " and weight ", weight.shape(),
                   " are not [batch, height, width, in] and [out, in, height, width]");
  }
  const Windows w =
      WindowsOn("Convolve", x, {weight.size(2), weight.size(3), weight.size(0)}, sliding);
  const Tensor filters = Permute(weight, {0, 2, 3, 1});
  const Tensor y = EmptyOutput(w, x);
  RunPass(ConvolutionPass::kOutput, w, x, filters, y);

  const auto input_gradient = [w, filters, shape = x.shape()](const Tensor& dy) {
    const Tensor dx = Tensor::Empty(shape, dy.options());
    RunPass(ConvolutionPass::kInputGradient, w, dx, filters, dy);
    return dx;
  };
  const auto weight_gradient = [w, x, shape = filters.shape()](const Tensor& dy) {
    const Tensor d_filters = (w.batch == 0 ? Tensor::Zeros : Tensor::Empty)(shape, dy.options());
    RunPass(ConvolutionPass::kWeightGradient, w, x, d_filters, dy);
    return d_filters;
  };
  return Record(y, {{x, input_gradient}, {filters, weight_gradient}});
}

Tensor MaxPool(const Tensor& x, int64_t size, Sliding sliding) {
  return Pool("MaxPool", x, size, sliding, /*takes_maximum=*/true);
}

Tensor AveragePool(const Tensor& x, int64_t size, Sliding sliding) {
  return Pool("AveragePool", x, size, sliding, /*takes_maximum=*/false);
}

}  // namespace lockstep
