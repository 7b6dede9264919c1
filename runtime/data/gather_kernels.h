#ifndef LOCKSTEP_RUNTIME_DATA_GATHER_KERNELS_H_
#define LOCKSTEP_RUNTIME_DATA_GATHER_KERNELS_H_

#include <cstdint>

namespace lockstep::kernels {

// Copies one feature of a batch, and perhaps its labels and weights, out of a data set's.
// The host has checked every index.
struct GatherBatch {
  // A tensor with a row for each sample, or for each item: an entry of CSR, or a token.
  struct Part {
    const void* from;
    void* to;
    int64_t elements;  // The size of `to`, or 0 for a tensor that the batch lacks.
    int64_t width;
    bool has_8_byte_elements;
    bool is_by_item;
  };
  Part parts[4];
  int64_t most_elements;

  int64_t samples;
  const int64_t* rows;  // Each sample's row in the data set.
  // Where each sample's items start: in the batch, with their total last, and in the data set.
  const int64_t* starts;
  const int64_t* sources;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename Bits>
LOCKSTEP_DEVICE void CopyElement(const kernels::GatherBatch::Part& part, int64_t to, int64_t from) {
  static_cast<Bits*>(part.to)[to] = static_cast<const Bits*>(part.from)[from];
}

void Run(Queue queue, const kernels::GatherBatch& k) {
  const auto gather = [=] LOCKSTEP_DEVICE(int64_t i) {
    // CSR's columns and values share one search.
    int64_t item = -1;
    int64_t source_of_item = 0;
    for (const kernels::GatherBatch::Part& part : k.parts) {
      if (i >= part.elements) continue;
      const int64_t row = part.width == 1 ? i : i / part.width;
      if (part.is_by_item && row != item) {
        item = row;
        const int64_t sample = SegmentOf(k.starts, k.samples, item);
        source_of_item = k.sources[sample] + item - k.starts[sample];
      }
      const int64_t source = part.is_by_item ? source_of_item : k.rows[row];
      const int64_t from = i + (source - row) * part.width;
      part.has_8_byte_elements ? CopyElement<int64_t>(part, i, from)
                               : CopyElement<int32_t>(part, i, from);
    }
  };
  ParallelFor(queue, k.most_elements, gather, /*cost=*/8);
}

LOCKSTEP_EXPORT(kernels::GatherBatch);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_RUNTIME_DATA_GATHER_KERNELS_H_
