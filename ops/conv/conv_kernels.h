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

// The geometry of a convolution or a pooling: each pixel of `out` comes from a window of height x
// width on `in`.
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

// One pass of a convolution, whose weight is [out channels, height, width, channels]. Float32 goes
// to oneDNN or cuDNN. Float64, which serves to check gradients, is done in plain loops.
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
  // Receives each maximum's index within its window, in the shape of `out`. Null for an average.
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

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

// In these kernels each result element gathers its own terms, so none needs an atomic.
namespace lockstep::LOCKSTEP_TARGET {

using kernels::ConvolutionPass;
using kernels::Windows;

// Calls visit(pixel, place) for each input pixel in the window of output pixel `window`. Pixels are
// numbered through the whole batch, and `place` is the index within the window.
template <typename Visit>
LOCKSTEP_DEVICE void ForEachPixelIn(const Windows& w, int64_t window, const Visit& visit) {
  const int64_t image = window / (w.out.height * w.out.width);
  const int64_t top = window / w.out.width % w.out.height * w.stride - w.padding;
  const int64_t left = window % w.out.width * w.stride - w.padding;
  for (int64_t y = top < 0 ? 0 : top; y < top + w.height && y < w.in.height; ++y) {
    for (int64_t x = left < 0 ? 0 : left; x < left + w.width && x < w.in.width; ++x)
      visit((image * w.in.height + y) * w.in.width + x, (y - top) * w.width + x - left);
  }
}

// Calls visit(window, place) for each output pixel whose window covers input pixel `pixel`. `place`
// is the index of `pixel` within that window.
template <typename Visit>
LOCKSTEP_DEVICE void ForEachWindowOver(const Windows& w, int64_t pixel, const Visit& visit) {
  const int64_t image = pixel / (w.in.height * w.in.width);
  const int64_t down = pixel / w.in.width % w.in.height + w.padding;
  const int64_t across = pixel % w.in.width + w.padding;
  for (int64_t y = math::Min(down / w.stride, w.out.height - 1);
       y >= 0 && down - y * w.stride < w.height; --y) {
    for (int64_t x = math::Min(across / w.stride, w.out.width - 1);
         x >= 0 && across - x * w.stride < w.width; --x) {
      visit((image * w.out.height + y) * w.out.width + x,
            (down - y * w.stride) * w.width + across - x * w.stride);
    }
  }
}

template <typename T>
void Run(Queue queue, const kernels::Convolution<T>& k) {
  const Windows w = k.windows;
  const int64_t area = w.height * w.width;
  const int64_t ins = w.in.channels;
  const int64_t outs = w.out.channels;
  const int64_t windows = w.batch * w.out.height * w.out.width;
  const auto output = [=] LOCKSTEP_DEVICE(int64_t i) {
    T sum = 0;
    ForEachPixelIn(w, i / outs, [&](int64_t pixel, int64_t place) {
      for (int64_t c = 0; c < ins; ++c)
        sum += k.in[pixel * ins + c] * k.weight[(i % outs * area + place) * ins + c];
    });
    k.out[i] = sum;
  };
  const auto input_gradient = [=] LOCKSTEP_DEVICE(int64_t i) {
    T sum = 0;
    ForEachWindowOver(w, i / ins, [&](int64_t window, int64_t place) {
      for (int64_t c = 0; c < outs; ++c)
        sum += k.out[window * outs + c] * k.weight[(c * area + place) * ins + i % ins];
    });
    k.in[i] = sum;
  };
  const auto weight_gradient = [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t out = i / ins;
    const int64_t in = i % ins;
    for (int64_t place = 0; place < area; ++place) k.weight[(out * area + place) * ins + in] = 0;
    for (int64_t window = 0; window < windows; ++window) {
      ForEachPixelIn(w, window, [&](int64_t pixel, int64_t place) {
        k.weight[(out * area + place) * ins + in] +=
            k.out[window * outs + out] * k.in[pixel * ins + in];
      });
    }
  };
  switch (k.pass) {
    case ConvolutionPass::kOutput:
      return ParallelFor(queue, windows * outs, output, area * ins);
    case ConvolutionPass::kInputGradient:
      return ParallelFor(queue, w.batch * w.in.height * w.in.width * ins, input_gradient,
                         area * outs);
    case ConvolutionPass::kWeightGradient:
      return ParallelFor(queue, outs * ins, weight_gradient, area * windows);
  }
}

template <typename T>
void Run(Queue queue, const kernels::WindowPool<T>& k) {
  const Windows w = k.windows;
  const int64_t channels = w.in.channels;
  const int64_t area = w.height * w.width;
  const auto average = [=] LOCKSTEP_DEVICE(int64_t window, auto tile) {
    auto sum = tile.Splat(0);
    ForEachPixelIn(w, window, [&](int64_t pixel, int64_t /*place*/) {
      sum += tile.Load(k.in + pixel * channels);
    });
    tile.Store(k.out + window * channels, sum / tile.Splat(static_cast<T>(area)));
  };
  const auto maximum = [=] LOCKSTEP_DEVICE(int64_t window, auto tile) {
    auto best = tile.Splat(-INFINITY);
    auto best_place = tile.Splat(-1);
    ForEachPixelIn(w, window, [&](int64_t pixel, int64_t place) {
      const auto larger = math::Max(best, tile.Load(k.in + pixel * channels));
      const auto here = tile.Splat(static_cast<T>(place));
      best_place = math::Select(best_place < tile.Splat(0), here,
                                math::Select(larger == best, best_place, here));
      best = larger;
    });
    tile.Store(k.out + window * channels, best);
    tile.Store(k.places + window * channels, best_place);
  };
  const int64_t windows = w.batch * w.out.height * w.out.width;
  if (k.places == nullptr) return ForEachTile<T>(queue, windows, channels, average, area);
  ForEachTile<T>(queue, windows, channels, maximum, area);
}

template <typename T>
void Run(Queue queue, const kernels::WindowPoolGradient<T>& k) {
  const Windows w = k.windows;
  const int64_t channels = w.in.channels;
  const int64_t area = w.height * w.width;
  const auto gather = [=] LOCKSTEP_DEVICE(int64_t pixel, auto tile) {
    auto sum = tile.Splat(0);
    ForEachWindowOver(w, pixel, [&](int64_t window, int64_t place) {
      const auto d_out = tile.Load(k.d_out + window * channels);
      if (k.places == nullptr) {
        sum += d_out / tile.Splat(static_cast<T>(area));
      } else {
        const auto won =
            tile.Load(k.places + window * channels) == tile.Splat(static_cast<T>(place));
        sum += math::Select(won, d_out, tile.Splat(0));
      }
    });
    tile.Store(k.d_in + pixel * channels, sum);
  };
  ForEachTile<T>(queue, w.batch * w.in.height * w.in.width, channels, gather, area);
}

LOCKSTEP_EXPORT(kernels::Convolution<double>);
LOCKSTEP_EXPORT_FLOATING(kernels::WindowPool);
LOCKSTEP_EXPORT_FLOATING(kernels::WindowPoolGradient);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_CONV_CONV_KERNELS_H_
