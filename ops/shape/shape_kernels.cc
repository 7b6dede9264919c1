#include "ops/shape/shape_kernels.h"

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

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

LOCKSTEP_EXPORT_FLOATING(kernels::CopyStrided);
LOCKSTEP_EXPORT_FLOATING(kernels::CopyBlock);

}  // namespace lockstep::LOCKSTEP_TARGET
