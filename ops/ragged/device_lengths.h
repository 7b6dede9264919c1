// The lengths of sequences as kernels take them. Operators include this; programs do not.

#ifndef LOCKSTEP_OPS_RAGGED_DEVICE_LENGTHS_H_
#define LOCKSTEP_OPS_RAGGED_DEVICE_LENGTHS_H_

#include <cstdint>
#include <span>

#include "ops/tensor/tensor.h"

namespace lockstep::internal {

// What the host needs of a batch's lengths to size its launches. Many batches have the same bounds,
// and so can share a CUDA graph.
struct LengthBounds {
  // The tightest bounds that hold for these lengths, none of which is negative.
  static LengthBounds Of(std::span<const int64_t> lengths);

  // Of a batch of `sequences`, at most this many are longer than `step`. It never rises with
  // `step`.
  int64_t MostRunningAt(int64_t step, int64_t sequences) const;

  // An upper bound on the longest length.
  int64_t steps = 0;
  // Bounds how fast sequences end. All may run for `half_life / 2` steps, and from then on their
  // number at least halves every `half_life` steps. It is even, or 0 if nothing is known. A
  // separate bound for each step would need a CUDA graph for nearly every batch.
  int64_t half_life = 0;
};

struct DeviceLengths {
  Tensor starts;  // int64 [sequences + 1], on the device.
  LengthBounds bounds;
  // Whether the values are those of WithSpareRows.
  bool has_spare_rows = false;
};

// For graph capture: a stand-in for the CPU vector `lengths` that only a Ragged can use, and that
// gives operators `on_device` in place of its values.
Tensor LengthsStandIn(const Tensor& lengths, DeviceLengths on_device);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_RAGGED_DEVICE_LENGTHS_H_
