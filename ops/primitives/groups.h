#ifndef LOCKSTEP_OPS_PRIMITIVES_GROUPS_H_
#define LOCKSTEP_OPS_PRIMITIVES_GROUPS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

constexpr int64_t kGroupChunk = 64;
// Two sums, and room to keep rows aligned.
constexpr int64_t kGroupExtras = 4;

// Group g has the members from starts[g] to starts[g + 1] - 1. See group_sums.h.
template <typename T>
struct Groups {
  const int64_t* starts;
  Count count;
  // Scratch, [chunks, width + kGroupExtras]. With no chunks, members are added strictly in order.
  T* chunk_sums = nullptr;
  int64_t chunks = 0;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_PRIMITIVES_GROUPS_H_
