#ifndef LOCKSTEP_OPS_ELEMENTWISE_ELEMENTWISE_KERNELS_H_
#define LOCKSTEP_OPS_ELEMENTWISE_ELEMENTWISE_KERNELS_H_

#include <cstdint>

#include "ops/elementwise/functors.h"
#include "ops/primitives/strided_layout.h"

namespace lockstep::kernels {

template <typename Functor, typename T>
struct Unary {
  const T* x;
  T* y;
  int64_t count;
};

template <typename Functor, typename T>
struct UnaryGradient {
  const T* x;
  const T* y;
  const T* dy;
  T* dx;
  int64_t count;
};

template <typename Functor, typename T>
struct Binary {
  const T* a;
  const T* b;
  T* y;
  StridedLayout layout;
};

// The gradient by a or by b, in the result's shape.
template <typename Functor, typename T>
struct BinaryGradient {
  const T* a;
  const T* b;
  const T* dy;
  T* out;
  StridedLayout layout;
  bool by_a;
};

// y = a where `condition` is not zero, and b elsewhere. The condition has y's shape.
template <typename T>
struct Where {
  const T* condition;
  const T* a;
  const T* b;
  T* y;
  StridedLayout layout;
};

// y = Functor(y, value) at each entry of a CSR matrix.
template <typename Functor, typename T>
struct PatchEntries {
  const int64_t* offsets;
  Indices columns;
  const T* values;
  int64_t entries;
  T* y;
  int64_t rows;
  int64_t width;
};

// Adds `bias` to each row of y, and then perhaps applies ReLU, in place.
template <typename T>
struct AddBias {
  T* y;
  const T* bias;
  int64_t rows;
  int64_t width;
  bool rectify;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename Functor, typename T>
void Run(Queue queue, const kernels::Unary<Functor, T>& k) {
  ForEachTile<T>(queue, 1, k.count, [=] LOCKSTEP_DEVICE(int64_t /*row*/, auto tile) {
    tile.Store(k.y, Functor::Value(tile.Load(k.x)));
  });
}

template <typename Functor, typename T>
void Run(Queue queue, const kernels::UnaryGradient<Functor, T>& k) {
  ForEachTile<T>(queue, 1, k.count, [=] LOCKSTEP_DEVICE(int64_t /*row*/, auto tile) {
    tile.Store(k.dx, tile.Load(k.dy) * Functor::Slope(tile.Load(k.x), tile.Load(k.y)));
  });
}

template <typename Functor, typename T>
void Run(Queue queue, const kernels::Binary<Functor, T>& k) {
  ForEachTile<T>(queue, k.layout.rows, k.layout.width, [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    const auto a = k.layout.Load(k.layout.first, k.a, row, tile);
    const auto b = k.layout.Load(k.layout.second, k.b, row, tile);
    tile.Store(k.y + row * k.layout.width, Functor::Value(a, b));
  });
}

template <typename Functor, typename T>
void Run(Queue queue, const kernels::BinaryGradient<Functor, T>& k) {
  ForEachTile<T>(queue, k.layout.rows, k.layout.width, [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    const auto a = k.layout.Load(k.layout.first, k.a, row, tile);
    const auto b = k.layout.Load(k.layout.second, k.b, row, tile);
    const auto slope = k.by_a ? Functor::SlopeA(a, b) : Functor::SlopeB(a, b);
    const int64_t start = row * k.layout.width;
    tile.Store(k.out + start, tile.Load(k.dy + start) * slope);
  });
}

template <typename T>
void Run(Queue queue, const kernels::Where<T>& k) {
  ForEachTile<T>(queue, k.layout.rows, k.layout.width, [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    const auto a = k.layout.Load(k.layout.first, k.a, row, tile);
    const auto b = k.layout.Load(k.layout.second, k.b, row, tile);
    const int64_t start = row * k.layout.width;
    tile.Store(k.y + start, math::Select(tile.Load(k.condition + start) == 0, b, a));
  });
}

template <typename Functor, typename T>
void Run(Queue queue, const kernels::PatchEntries<Functor, T>& k) {
  const auto patch_row = [=] LOCKSTEP_DEVICE(int64_t row) {
    T* const y = k.y + row * k.width;
    const int64_t end = k.offsets[row + 1];
    for (int64_t i = k.offsets[row]; i < end; ++i)
      y[k.columns[i]] = Functor::Value(y[k.columns[i]], k.values[i]);
  };
  ParallelFor(queue, k.rows, patch_row, 1 + k.entries / (k.rows + 1));
}

template <typename T>
void Run(Queue queue, const kernels::AddBias<T>& k) {
  ForEachTile<T>(queue, k.rows, k.width, [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    const auto sum = tile.Load(k.y + row * k.width) + tile.Load(k.bias);
    tile.Store(k.y + row * k.width, k.rectify ? functor::Relu::Value(sum) : sum);
  });
}

LOCKSTEP_EXPORT_FLOATING(kernels::Where);
LOCKSTEP_EXPORT_FLOATING(kernels::AddBias);

#define LOCKSTEP_EXPORT_FUNCTOR(Kernel, Name)             \
  LOCKSTEP_EXPORT(kernels::Kernel<functor::Name, float>); \
  LOCKSTEP_EXPORT(kernels::Kernel<functor::Name, double>);
#define LOCKSTEP_EXPORT_UNARY(Name) \
  LOCKSTEP_EXPORT_FUNCTOR(Unary, Name) LOCKSTEP_EXPORT_FUNCTOR(UnaryGradient, Name)
#define LOCKSTEP_EXPORT_BINARY(Name) \
  LOCKSTEP_EXPORT_FUNCTOR(Binary, Name) LOCKSTEP_EXPORT_FUNCTOR(BinaryGradient, Name)
#define LOCKSTEP_EXPORT_COMPARISON(Name) LOCKSTEP_EXPORT_FUNCTOR(Binary, Name)

LOCKSTEP_EXPORT_FUNCTOR(PatchEntries, Add)
LOCKSTEP_EXPORT_FUNCTOR(PatchEntries, Subtract)
LOCKSTEP_UNARY_FUNCTORS(LOCKSTEP_EXPORT_UNARY)
LOCKSTEP_BINARY_FUNCTORS(LOCKSTEP_EXPORT_BINARY)
LOCKSTEP_COMPARISON_FUNCTORS(LOCKSTEP_EXPORT_COMPARISON)

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_ELEMENTWISE_ELEMENTWISE_KERNELS_H_
