#ifndef LOCKSTEP_OPS_RAGGED_TOKEN_KERNELS_H_
#define LOCKSTEP_OPS_RAGGED_TOKEN_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

// For step s of sequence i, out[starts[i] + s] = bases[i] + s * stride. Tokens past the last are 0.
struct NumberTokens {
  const int64_t* starts;
  int64_t sequences;
  Indices bases;  // Null for zeros.
  int64_t stride;
  int64_t* out;
  int64_t tokens;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_RAGGED_TOKEN_KERNELS_H_
