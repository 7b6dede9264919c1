#ifndef LOCKSTEP_OPS_PRIMITIVES_GROUPS_H_
#define LOCKSTEP_OPS_PRIMITIVES_GROUPS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

constexpr int64_t kGroupChunk = 64;
// The extra columns in a row of Groups::chunk_sums: GroupSum's two scalars, and padding that keeps
// rows aligned.
constexpr int64_t kGroupExtras = 4;

// The segments of a segmented sum (see group_sums.h). Group g has the members from starts[g] to
// starts[g + 1] - 1.
template <typename T>
struct Groups {
  const int64_t* starts;
  Count count;
  // Scratch memory of shape [chunks, width + kGroupExtras]. If `chunks` is 0, a group's members are
  // added strictly in order.
  T* chunk_sums = nullptr;
  int64_t chunks = 0;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_PRIMITIVES_GROUPS_H_
