#ifndef LOCKSTEP_OPS_ATTENTION_ATTENTION_CALL_H_
#define LOCKSTEP_OPS_ATTENTION_ATTENTION_CALL_H_

#include <cstdint>
#include <functional>

#include "ops/attention/arguments.h"
#include "ops/attention/attend.h"

namespace lockstep::internal {

// The columns from `first` of a matrix.
struct Columns {
  template <typename T>
  kernels::Heads<T> heads() const {
    return {matrix.data<T>() + first, matrix.size(1)};
  }

  Tensor matrix;
  int64_t first = 0;
};

// Attention's three operands, or their gradients.
struct AttentionOperands {
  Columns queries;
  Columns keys;
  Columns values;
};

// A call that has been checked. Its tensors keep alive what `problem` points to.
struct AttentionCall {
  AttentionOperands in;
  AttentionLengths lengths;
  Tensor positions;
  kernels::AttentionProblem problem;
  Columns out;
};

using AttentionBackward = std::function<void(const Columns& d_out, const AttentionOperands& d_in)>;

// Writes the tokens' rows of `call.out` by batched matrix products of tiles, which any device and
// type can run, and returns the function that writes those of the gradients. The host needs only
// bounds on the lengths, so a CUDA graph can replay both.
AttentionBackward AttendInTiles(const AttentionCall& call);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_ATTENTION_ATTENTION_CALL_H_
