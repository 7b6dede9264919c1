#ifndef LOCKSTEP_OPS_LINALG_CROSS_KERNELS_H_
#define LOCKSTEP_OPS_LINALG_CROSS_KERNELS_H_

#include <cstdint>

namespace lockstep::kernels {

// out = x * (product + bias) + y.
template <typename T>
struct CrossStep {
  const T* x;
  const T* y;
  const T* product;
  const T* bias;
  int64_t rows;
  int64_t width;
  T* out;
};

// One pass for all the elementwise gradients of a CrossStep.
template <typename T>
struct CrossStepGradient {
  const T* d_out;
  const T* x;
  const T* bias;
  int64_t rows;
  int64_t width;
  // It is overwritten by its gradient.
  T* product;
  // Whether `d_x` already holds the terms of later layers.
  bool adds_to_d_x;
  // Whether y is x, so that `d_x` takes both gradients.
  bool is_first_layer;
  T* d_x;
  // Gets a copy of `d_out`, unless it is null.
  T* d_y;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename T>
void Run(Queue queue, const kernels::CrossStep<T>& k) {
  ForEachWideTile<T>(queue, k.rows, k.width, [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    const int64_t at = row * k.width;
    const auto gate = tile.Load(k.product + at) + tile.Load(k.bias);
    tile.Store(k.out + at, tile.Load(k.x + at) * gate + tile.Load(k.y + at));
  });
}

template <typename T>
void Run(Queue queue, const kernels::CrossStepGradient<T>& k) {
  ForEachWideTile<T>(queue, k.rows, k.width, [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    const int64_t at = row * k.width;
    const auto d_out = tile.Load(k.d_out + at);
    auto d_x = d_out * (tile.Load(k.product + at) + tile.Load(k.bias));
    if (k.adds_to_d_x) d_x += tile.Load(k.d_x + at);
    if (k.is_first_layer) d_x += d_out;
    tile.Store(k.d_x + at, d_x);
    tile.Store(k.product + at, d_out * tile.Load(k.x + at));
    if (k.d_y != nullptr) tile.Store(k.d_y + at, d_out);
  });
}

LOCKSTEP_EXPORT_FLOATING(kernels::CrossStep);
LOCKSTEP_EXPORT_FLOATING(kernels::CrossStepGradient);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_LINALG_CROSS_KERNELS_H_
