#ifndef LOCKSTEP_OPS_SHAPE_SHAPE_KERNELS_H_
#define LOCKSTEP_OPS_SHAPE_SHAPE_KERNELS_H_

#include <cstdint>

#include "ops/primitives/strided_layout.h"

namespace lockstep::kernels {

// out[i] = begin + i * step. Integers are unsigned here, so that a negative step wraps around.
template <typename T>
struct Arange {
  T begin;
  T step;
  int64_t count;
  T* out;
};

// Copies `in`, read with the strides of the layout's first operand, to the contiguous `out`.
template <typename T>
struct CopyStrided {
  const T* in;
  T* out;
  StridedLayout layout;
};

// Copies `rows` runs of `width` elements between matrices with other row lengths.
template <typename T>
struct CopyBlock {
  const T* in;
  int64_t in_width;
  T* out;
  int64_t out_width;
  int64_t rows;
  int64_t width;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename T>
void Run(Queue queue, const kernels::Arange<T>& k) {
  ParallelFor(queue, k.count,
              [=] LOCKSTEP_DEVICE(int64_t i) { k.out[i] = k.begin + static_cast<T>(i) * k.step; });
}

template <typename T>
void Run(Queue queue, const kernels::CopyStrided<T>& k) {
  ForEachTile<T>(queue, k.layout.rows, k.layout.width, [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    tile.Store(k.out + row * k.layout.width, k.layout.Load(k.layout.first, k.in, row, tile));
  });
}

template <typename T>
void Run(Queue queue, const kernels::CopyBlock<T>& k) {
  ForEachTile<T>(queue, k.rows, k.width, [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    tile.Store(k.out + row * k.out_width, tile.Load(k.in + row * k.in_width));
  });
}

LOCKSTEP_EXPORT(kernels::Arange<double>);
LOCKSTEP_EXPORT(kernels::Arange<uint64_t>);
LOCKSTEP_EXPORT_FLOATING(kernels::CopyStrided);
LOCKSTEP_EXPORT_FLOATING(kernels::CopyBlock);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_SHAPE_SHAPE_KERNELS_H_
