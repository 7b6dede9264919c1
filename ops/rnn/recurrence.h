// One layer's arithmetic: a large product with the input weights, and then at each step a product
// with the hidden weights and a fused cell, over a batch that shrinks as sequences end. Tokens stay
// in Ragged's order; the cell kernels find theirs by index, so nothing is copied to pack or
// reverse.

#ifndef LOCKSTEP_OPS_RNN_RECURRENCE_H_
#define LOCKSTEP_OPS_RNN_RECURRENCE_H_

#include <optional>
#include <vector>

#include "ops/engine/tensor_state.h"
#include "ops/rnn/layer.h"
#include "ops/rnn/timetable.h"

namespace lockstep {

struct InputRows {
  // Tokens with the same id read one row.
  struct Sharing {
    Tensor row_of_token;
    internal::IdGroups tokens_of_row;
  };
  Tensor rows;
  // Empty if each token has a row of its own.
  std::optional<Sharing> sharing;
};

// The layer's initial state is in the timetable's order, and so is the last state.
LayerResult Recur(const Layer& layer, InputRows inputs, Timetable timetable);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RNN_RECURRENCE_H_
