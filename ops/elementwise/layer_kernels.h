// The elementwise work around the matrix products of a transformer's layers.

#ifndef LOCKSTEP_OPS_ELEMENTWISE_LAYER_KERNELS_H_
#define LOCKSTEP_OPS_ELEMENTWISE_LAYER_KERNELS_H_

#include <cstdint>

#include "ops/elementwise/functors.h"

namespace lockstep::kernels {

// y = bias + residual, which a matrix product then adds to. `residual` may be null.
template <typename T>
struct StartAtBias {
  const T* bias;
  const T* residual;
  T* y;
  int64_t rows;
  int64_t width;
};

// Adds `bias` to `sums`, and writes their GELU to `hidden`, which may be the same memory.
template <typename T>
struct BiasAndGelu {
  bool is_exact;
  const T* bias;
  T* sums;
  T* hidden;
  int64_t rows;
  int64_t width;
};

// Writes the GELU of `sums` to `hidden` again, and multiplies `gradient` by its slope.
template <typename T>
struct GeluAgain {
  bool is_exact;
  const T* sums;
  T* hidden;
  T* gradient;
  int64_t count;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename T>
void Run(Queue queue, const kernels::StartAtBias<T>& k) {
  ForEachWideTile<T>(queue, k.rows, k.width, [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    auto start = tile.Load(k.bias);
    if (k.residual != nullptr) start += tile.Load(k.residual + row * k.width);
    tile.Store(k.y + row * k.width, start);
  });
}

template <typename Functor, typename T>
void RunWith(Queue queue, const kernels::BiasAndGelu<T>& k) {
  const auto activate = [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    const auto sum = tile.Load(k.sums + row * k.width) + tile.Load(k.bias);
    tile.Store(k.sums + row * k.width, sum);
    tile.Store(k.hidden + row * k.width, Functor::Value(sum));
  };
  ForEachTile<T>(queue, k.rows, k.width, activate, /*cost=*/4);
}

template <typename Functor, typename T>
void RunWith(Queue queue, const kernels::GeluAgain<T>& k) {
  const auto differentiate = [=] LOCKSTEP_DEVICE(int64_t /*row*/, auto tile) {
    const auto sum = tile.Load(k.sums);
    const auto value = Functor::Value(sum);
    const auto gradient = tile.Load(k.gradient) * Functor::Slope(sum, value);
    tile.Store(k.hidden, value);
    tile.Store(k.gradient, gradient);
  };
  ForEachTile<T>(queue, 1, k.count, differentiate, /*cost=*/4);
}

template <typename T>
void Run(Queue queue, const kernels::BiasAndGelu<T>& k) {
  k.is_exact ? RunWith<functor::ExactGelu>(queue, k) : RunWith<functor::Gelu>(queue, k);
}

template <typename T>
void Run(Queue queue, const kernels::GeluAgain<T>& k) {
  k.is_exact ? RunWith<functor::ExactGelu>(queue, k) : RunWith<functor::Gelu>(queue, k);
}

LOCKSTEP_EXPORT_FLOATING(kernels::StartAtBias);
LOCKSTEP_EXPORT_FLOATING(kernels::BiasAndGelu);
LOCKSTEP_EXPORT_FLOATING(kernels::GeluAgain);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_ELEMENTWISE_LAYER_KERNELS_H_
